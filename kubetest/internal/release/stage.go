package release

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/internal/bucket"
)

// Staging is --stage and the flags that go with it.
type Staging struct {
	To          bucket.URL
	Suffix      string // extends the name of the version's directory
	NoDuplicate bool   // refuse to replace a build that is already there
}

func (s Staging) name(version string) string {
	if s.Suffix == "" {
		return version
	}
	return version + "-" + strings.TrimPrefix(s.Suffix, "-")
}

// Check refuses a suffix that --extract could not read back. It does no I/O.
func (s Staging) Check() error {
	if !isVersion(s.name(DefaultVersion)) {
		return usagef("--stage-suffix=%s: use letters, digits, dots and dashes; a directory belongs in --stage", s.Suffix)
	}
	return nil
}

// Stage uploads a local build, laid out as the release host is, and returns r
// with its new URL. SHA256SUMS comes last. Markers are left alone.
func (f Fetcher) Stage(ctx context.Context, r Release, s Staging) (Release, error) {
	if err := s.Check(); err != nil {
		return r, err
	}
	files := stageable(r.Path)
	if r.Version == "" || len(files) == 0 {
		return r, usagef("--stage needs a build of a known version: use it with --build, or with --extract of a local directory")
	}
	at := s.To.Join(s.name(r.Version))
	if err := f.stage(ctx, files, at, s.NoDuplicate); err != nil {
		return r, classify(ctx, fmt.Errorf("stage to %s: %w", at, err))
	}
	r.URL = bucketHost + path.Join(at.Bucket, at.Path)
	return r, nil
}

func (f Fetcher) stage(ctx context.Context, files map[string]string, at bucket.URL, noDuplicate bool) error {
	if f.Store == nil {
		return errNoStore
	}
	if noDuplicate {
		if content, _, err := f.Store.Open(ctx, at.Join(sumsFile)); err == nil {
			_ = content.Close()
			return errors.New("a build is already there; give --stage-suffix, or drop --no-allow-dup to replace it")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	names := slices.Sorted(maps.Keys(files))
	short, long := make([]string, len(names)), make([]string, len(names))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(bucket.Parallel)
	for i, name := range names {
		group.Go(func() error {
			f.log().Info("staging " + name)
			sum256, sum512, err := f.stageFile(groupCtx, files[name], at, name)
			short[i], long[i] = sum256+"  "+name+"\n", sum512+"  "+name+"\n"
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := bucket.PutText(ctx, f.Store, at.Join("SHA512SUMS"), strings.Join(long, "")); err != nil {
		return err
	}
	return bucket.PutText(ctx, f.Store, at.Join(sumsFile), strings.Join(short, ""))
}

func (f Fetcher) stageFile(ctx context.Context, path string, at bucket.URL, name string) (sum256, sum512 string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	short, long := sha256.New(), sha512.New()
	if _, err := io.Copy(io.MultiWriter(short, long), &boundedReader{ctx: ctx, from: file}); err != nil {
		return "", "", err
	}
	sum256, sum512 = fmt.Sprintf("%x", short.Sum(nil)), fmt.Sprintf("%x", long.Sum(nil))
	if err = bucket.PutFile(ctx, f.Store, at.Join(name), file); err == nil {
		err = bucket.PutText(ctx, f.Store, at.Join(name+".sha512"), sum512)
	}
	if err == nil {
		err = bucket.PutText(ctx, f.Store, at.Join(name+".sha256"), sum256)
	}
	return sum256, sum512, err
}

// stageable maps the names that a build's files are published under to their paths.
func stageable(dir string) map[string]string {
	files := map[string]string{}
	if dir == "" {
		return files
	}
	add := func(pattern string, name func(elements []string) string) {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, match := range matches {
			if file := filepath.Join(dir, match); isFile(file) && !strings.HasPrefix(path.Ext(match), ".sha") {
				files[name(strings.Split(match, "/"))] = file
			}
		}
	}
	base := func(e []string) string { return e[len(e)-1] }
	add("kubernetes*.tar.gz", base)
	add("_output/release-tars/kubernetes*.tar.gz", base)
	add("bin/*/*/*", func(e []string) string { return path.Join(e...) })
	// A release build leaves the binaries and images of each platform here.
	add("_output/release-stage/*/*-*/kubernetes/*/bin/*", func(e []string) string {
		return path.Join("bin", strings.Replace(e[3], "-", "/", 1), base(e))
	})
	for _, name := range Names() {
		if file := looseBinary(dir, name); file != "" {
			files["bin/"+hostPlatform+"/"+name] = file
		}
	}
	return files
}
