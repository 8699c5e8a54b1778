package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubetest/kubetest/artifacts/download"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

// Resolve decides which build e means. Call it once per run and keep the result:
// markers move. An exact version of the official release needs no I/O.
func (f Fetcher) Resolve(ctx context.Context, e Extract) (Release, error) {
	r, err := f.resolve(ctx, e.orDefault())
	r.Chosen = e.value != ""
	if err == nil && semver.Compare(semver.MajorMinor(r.Version), NewestMinor) > 0 {
		f.log().Warn(fmt.Sprintf("Kubernetes %s is newer than this kubetest, which has been tested up to %s; "+
			"if the cluster misbehaves, try a newer kubetest", r.Version, NewestMinor))
	}
	return r, classify(ctx, err)
}

func (f Fetcher) resolve(ctx context.Context, e Extract) (Release, error) {
	switch {
	case e.checkout:
		tree, err := f.checkout()
		if err != nil {
			return Release{}, err
		}
		return f.lastBuild(ctx, tree)
	case e.path != "":
		return f.resolvePath(ctx, e.path)
	}
	if err := CheckReleaseURL(f.ReleaseURL); err != nil {
		return Release{}, err
	}
	var r Release
	if e.marker != "" {
		var err error
		if e, err = f.follow(ctx, e); err != nil {
			return Release{}, fmt.Errorf("--extract=%s: %w", redacted(e.value), err)
		}
		r.Marker = redacted(e.value)
	}
	r.Version, r.URL = e.version, f.absolute(e.base+"/"+e.version)
	if !strings.Contains(e.base, "://") {
		return r, nil
	}
	r.Variant = fingerprint(r.URL)
	if strings.Contains(r.Version, "dirty") {
		// Every edit of a checkout is staged under the same version.
		sums, err := f.client(r.URL).Text(ctx, r.URL+"/"+sumsFile, anyText)
		if err != nil && !errors.Is(err, download.ErrNotFound) {
			return Release{}, err
		}
		r.Variant = fingerprint(r.URL, sums)
	}
	if rest, ok := strings.CutPrefix(r.URL, "gs://"); ok {
		r.Bucket, r.URL = r.URL, bucketHost+rest
	}
	return r, nil
}

const sumsFile = "SHA256SUMS"

func anyText(string) error { return nil }

// follow fills in the version that e's marker names, and where that build really is.
func (f Fetcher) follow(ctx context.Context, e Extract) (Extract, error) {
	if !strings.Contains(e.marker, "://") && !slices.Contains(f.sources(), Official) {
		return e, usagef("markers are on the release host, which KUBETEST_SOURCES leaves out; add %q to it, or name an exact version",
			Official)
	}
	address := f.absolute(e.marker)
	_, err := f.client(address).Text(ctx, address, func(text string) (err error) {
		e.version, err = parseMarker(address, text)
		return err
	})
	if errors.Is(err, download.ErrNotFound) {
		return e, fmt.Errorf("there is no such marker: %w", err)
	} else if err != nil {
		return e, err
	}
	f.noteMarker(address, e.version)
	if e.base == "release" {
		return e, nil // other sources may have it even if this host does not
	}
	bases := []string{e.base}
	if other, ok := map[string]string{"ci": "ci/fast", "ci/fast": "ci"}[e.base]; ok {
		bases = append(bases, other)
	}
	for _, base := range bases {
		found, err := f.published(ctx, f.absolute(base+"/"+e.version))
		if found && base != e.base {
			f.log().Warn(fmt.Sprintf("%s names %s, which is in %s and not in %s", e.marker, e.version, base, e.base))
			e.base = base
		}
		if found || err != nil {
			return e, err
		}
	}
	return e, fmt.Errorf("the marker names %s, but there is no build at %s; try again later, or name an earlier version",
		e.version, redacted(f.absolute(e.base+"/"+e.version)))
}

var markerMinor = regexp.MustCompile(`/(?:stable|latest)-(\d+\.\d+)\.txt$`)

func parseMarker(address, text string) (string, error) {
	version := cleanText(text)
	if !isVersion(version) {
		return "", fmt.Errorf("the marker holds %.60q, which is not a version", version)
	}
	if minor := markerMinor.FindStringSubmatch(address); minor != nil && !strings.HasPrefix(version, "v"+minor[1]+".") {
		return "", fmt.Errorf("the marker for %s names %s", minor[1], version)
	}
	return version, nil
}

// cleanText undoes what editors do to a one-line file.
func cleanText(text string) string {
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text)
	return strings.TrimSpace(text)
}

// noteMarker warns of a marker that went backwards. It is still obeyed, since
// that is also how a bad build is withdrawn.
func (f Fetcher) noteMarker(address, version string) {
	path := filepath.Join(f.cache().root, ".markers", fingerprint(address))
	if last, err := os.ReadFile(path); err == nil && semver.IsValid(version) && semver.Compare(version, string(last)) < 0 {
		f.log().Warn(fmt.Sprintf("%s went backwards, from %s to %s", redacted(address), last, version))
	}
	if os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = atomicfile.Write(path, []byte(version), 0o644) // a read-only cache costs only the warning
	}
}

// published says whether there is a build at address.
func (f Fetcher) published(ctx context.Context, address string) (bool, error) {
	files := []string{
		"bin/" + hostPlatform + "/kubectl", scriptsTarball, "bin/linux/" + runtime.GOARCH + "/kube-apiserver", server.tarball(),
	}
	for _, file := range files {
		if _, err := f.client(address).Text(ctx, address+"/"+file+".sha256", anyText); !errors.Is(err, download.ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}
