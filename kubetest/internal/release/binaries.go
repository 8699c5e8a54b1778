package release

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Binaries returns the path of each named binary of r, for this machine. It
// takes each from r's own directory, the cache, or the first source that has it.
func (f Fetcher) Binaries(ctx context.Context, r Release, names ...string) (map[string]string, error) {
	if err := CheckNames(names...); err != nil {
		return nil, err
	}
	paths := map[string]string{}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var err error
	if i := slices.Index(names, etcd); i >= 0 {
		names = slices.Delete(names, i, i+1)
		if paths[etcd], err = f.etcd(ctx, r); err != nil {
			return nil, classify(ctx, err)
		}
	}
	if r.Path != "" {
		err = f.localBinaries(ctx, r, names, paths)
	} else {
		err = f.fill(ctx, r, f.sourcesOf(r), names, paths)
	}
	if err != nil {
		return nil, classify(ctx, err)
	}
	return paths, nil
}

// PathDir returns a directory, for PATH, that holds the given binary and nothing else.
func (f Fetcher) PathDir(binary string) (string, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(f.cache().root, ".path", fingerprint(binary))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.Symlink(binary, filepath.Join(dir, filepath.Base(binary))); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}

// sourcesOf knows that a private build is only where the user said it is.
func (f Fetcher) sourcesOf(r Release) []Source {
	if r.Variant != "" {
		return []Source{Official}
	}
	return f.sources()
}

// fill adds the sorted names to paths, from the cache or else from sources.
func (f Fetcher) fill(ctx context.Context, r Release, sources []Source, names []string, paths map[string]string) error {
	var missing []string
	for _, name := range names {
		e := f.cache().entry(r, name)
		if paths[name] = string(e); e.use() != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	o, err := f.newOrder(ctx, r, missing)
	if err != nil {
		return err
	}
	defer o.close()
	var reasons []error
	for i, source := range sources {
		if len(o.missing()) == 0 {
			break
		}
		o.source, o.last = source, i == len(sources)-1
		err := o.take(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if left := o.missing(); len(left) > 0 {
			if err == nil {
				err = errors.New("it has no such binary")
			}
			reasons = append(reasons, fmt.Errorf("%s: %w", source, err))
			if !o.last {
				reason := strings.Join(strings.Fields(err.Error()), " ")
				f.log().Warn(fmt.Sprintf("passing over source %s for %s: %.300s", source, strings.Join(left, ", "), reason))
			}
		}
	}
	if left := o.missing(); len(left) > 0 {
		return fmt.Errorf("no source has %s of Kubernetes %s; check the version, KUBETEST_SOURCES and KUBETEST_RELEASE_URL, "+
			"or give --extract a directory\n%w",
			strings.Join(left, ", "), r.Version, errors.Join(reasons...))
	}
	return nil
}

// take gets what it can from the current source, and says why it got no more.
func (o *order) take(ctx context.Context) error {
	switch {
	case o.source == tarballs:
		return o.fromTarballs(ctx)
	case o.source == builtIn:
		return o.deliverCopy(etcd, o.Etcd)
	case o.source == Official:
		return o.fromOfficial(ctx)
	case !isTagged(o.release.Version):
		return fmt.Errorf("it has tagged releases only, and %s is none", o.release.Version)
	case o.source == Conda:
		return o.fromConda(ctx)
	case o.source == Module:
		return o.fromModule(ctx)
	}
	return errors.New("unknown source")
}

func (o *order) missing() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Keys(o.locks))
}
