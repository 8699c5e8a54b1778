package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/artifacts/download"
	"github.com/kubetest/kubetest/signals/proc"
)

// Available is a release that the cache or a source can supply.
type Available struct {
	Version string
	// NeedsBuild says that only the module source has it, which takes minutes.
	NeedsBuild bool
}

// Between lists, oldest first, the releases after from and before to, without pre-releases.
// A source that cannot be asked is passed over with a warning, unless none can.
func (f Fetcher) Between(ctx context.Context, from, to string) ([]Available, error) {
	for _, version := range []string{from, to} {
		if !isTagged(version) {
			return nil, usagef("%q is not a tagged release, such as %s", version, DefaultVersion)
		}
	}
	if semver.Compare(from, to) >= 0 {
		return nil, usagef("%s is not older than %s", from, to)
	}
	work, err := f.cache().newWorkDir()
	defer work.remove()
	if err != nil {
		return nil, classify(ctx, err)
	}
	o := &order{Fetcher: f, work: work}
	ready := map[string]bool{}
	add := func(versions []string, prebuilt bool) {
		for _, v := range versions {
			if isTagged(v) && semver.Prerelease(v) == "" && semver.Compare(from, v) < 0 && semver.Compare(v, to) < 0 {
				ready[v] = ready[v] || prebuilt
			}
		}
	}
	var reasons []error
	for _, source := range f.sources() {
		versions, err := o.versions(ctx, source, from, to)
		if err != nil {
			reasons = append(reasons, fmt.Errorf("%s: %w", source, err))
		}
		add(versions, source != Module)
	}
	if len(reasons) == len(f.sources()) || ctx.Err() != nil {
		return nil, classify(ctx, errors.Join(append(reasons, errors.New("no source could list its releases; check KUBETEST_SOURCES"))...))
	}
	for _, reason := range reasons {
		f.log().Warn(fmt.Sprintf("passing over source %.300s", strings.Join(strings.Fields(reason.Error()), " ")))
	}
	add(f.cache().versions(), true)

	var found []Available
	for _, version := range slices.SortedFunc(maps.Keys(ready), semver.Compare) {
		found = append(found, Available{version, !ready[version]})
	}
	return found, nil
}

// versions lists at least those that source has in the range.
func (o *order) versions(ctx context.Context, source Source, from, to string) ([]string, error) {
	switch source {
	case Official:
		return o.officialVersions(ctx, minorOf(from), minorOf(to))
	case Conda:
		return o.condaVersions(ctx)
	}
	if o.program("go") == "" {
		return nil, errNoGo
	}
	listing, err := proc.Text(ctx, o.goCommand("list", "-m", "-versions", kubernetesModule))
	return strings.Fields(listing), err
}

func minorOf(version string) int {
	minor, _ := strconv.Atoi(strings.TrimPrefix(semver.MajorMinor(version), "v1."))
	return minor
}

// officialVersions counts up to the newest patch of each minor version, since the host lists nothing.
func (o *order) officialVersions(ctx context.Context, firstMinor, lastMinor int) (versions []string, err error) {
	for minor := firstMinor; minor <= lastMinor; minor++ {
		address := o.absolute(fmt.Sprintf("release/stable-1.%d.txt", minor))
		client := o.client(address)
		client.Impatient = true
		var newest uint64
		_, err := client.Text(ctx, address, func(text string) error {
			version, err := parseMarker(address, text)
			if err == nil {
				newest, err = strconv.ParseUint(strings.TrimPrefix(version, semver.MajorMinor(version)+"."), 10, 10)
			}
			return err
		})
		if errors.Is(err, download.ErrNotFound) && minor > firstMinor {
			break // not released yet
		} else if err != nil {
			return nil, err
		}
		for patch := range newest + 1 {
			versions = append(versions, fmt.Sprintf("v1.%d.%d", minor, patch))
		}
	}
	return versions, nil
}

func (o *order) condaVersions(ctx context.Context) (versions []string, err error) {
	const pkg = "kubernetes-server"
	command, err := o.condaCommand("search", "-c", "conda-forge", "--override-channels", "--json", pkg)
	if err != nil {
		return nil, err
	}
	listing, err := proc.Text(ctx, command)
	if err != nil {
		return nil, err
	}
	type build struct{ Version string }
	var answer struct {
		Conda []build                `json:"kubernetes-server"`
		Mamba struct{ Pkgs []build } `json:"result"`
	}
	if err := json.Unmarshal([]byte(listing), &answer); err != nil {
		return nil, fmt.Errorf("read the answer of %s search: %w", command.Name, err)
	}
	for _, b := range slices.Concat(answer.Conda, answer.Mamba.Pkgs) {
		versions = append(versions, "v"+b.Version)
	}
	return versions, nil
}

// versions lists the releases whose API server is in the cache.
func (c cache) versions() (versions []string) {
	records, _ := fs.Glob(os.DirFS(c.root), filepath.ToSlash(entry("*/"+hostSuffix+"/kube-apiserver").recordPath()))
	for _, record := range records {
		versions = append(versions, path.Dir(path.Dir(record)))
	}
	return versions
}
