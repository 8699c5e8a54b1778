package helm

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Chart is where a chart comes from.
type Chart struct {
	// Ref is an absolute path, a URL, an oci:// address, REPOSITORY/NAME, or a name in Repo.
	Ref     string
	Repo    string
	Version string
}

// Packer makes archives of charts, with their dependencies. It writes nothing into a chart's own directory.
type Packer struct {
	Program
	// Dir keeps what is downloaded, and holds the archives.
	Dir string
}

// Pack returns an archive of the chart, and a digest of its files.
func (p Packer) Pack(ctx context.Context, chart Chart) (archive, digest string, err error) {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return "", "", err
	}
	scratch, err := os.MkdirTemp(p.Dir, "scratch-")
	if err != nil {
		return "", "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	var packed string
	switch info, statErr := os.Stat(chart.Ref); {
	case !filepath.IsAbs(chart.Ref):
		packed, err = p.pull(ctx, chart, scratch)
	case statErr != nil:
		err = statErr
	case info.IsDir():
		packed, err = p.packDir(ctx, []string{chart.Ref}, scratch)
	default:
		packed = chart.Ref
	}
	if err == nil {
		digest, err = contentDigest(packed)
	}
	if err != nil || !strings.HasPrefix(packed, scratch) {
		return packed, digest, err
	}
	archive = filepath.Join(p.Dir, digest+".tgz")
	return archive, digest, os.Rename(packed, archive)
}

// contentDigest leaves out the times of the files, which differ from one packing to the next.
func contentDigest(archive string) (string, error) {
	file, err := os.Open(archive)
	if err != nil {
		return "", err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return "", fmt.Errorf("%s is not a packed chart: %w", archive, err)
	}
	var sums []string
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			slices.Sort(sums)
			return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(sums, "\n")))), nil
		}
		sum := sha256.New()
		if err == nil {
			_, err = io.Copy(sum, files)
		}
		if err != nil {
			return "", fmt.Errorf("%s is not a packed chart: %w", archive, err)
		}
		sums = append(sums, fmt.Sprintf("%q %x", header.Name, sum.Sum(nil)))
	}
}

// pull downloads a chart. One of an exact version is downloaded once.
func (p Packer) pull(ctx context.Context, chart Chart, scratch string) (string, error) {
	kept := filepath.Join(p.Dir, fmt.Sprintf("pulled-%.16x.tgz", sha256.Sum256(fmt.Appendf(nil, "%q", chart))))
	if _, err := os.Stat(kept); err == nil {
		return kept, nil
	}
	args := []string{"pull", "--version=" + chart.Version}
	if name := p.repositoryName(ctx, chart.Repo); name != "" { // which may have a login
		if _, err := p.run(ctx, "repo", "update", name); err != nil {
			return "", events.Classify(events.Infrastructure, err)
		}
		chart.Ref = name + "/" + chart.Ref
	} else if chart.Repo != "" {
		args = append(args, "--repo="+chart.Repo)
	}
	archive, err := p.produce(ctx, scratch, args, chart.Ref)
	if err != nil && !says(err, "not found") {
		return "", events.Classify(events.Infrastructure, err)
	}
	if _, inexact := semver.StrictNewVersion(strings.TrimPrefix(chart.Version, "v")); err != nil || inexact != nil {
		return archive, err
	}
	return kept, os.Rename(archive, kept)
}

// repositoryName returns what the user has called a repository in helm repo add, or "".
func (p Packer) repositoryName(ctx context.Context, url string) string {
	if url == "" {
		return ""
	}
	p.Output = io.Discard
	var known []struct{ Name, URL string }
	if out, err := p.run(ctx, "repo", "list", "--output=json"); err == nil && json.Unmarshal(out, &known) == nil {
		for _, repository := range known {
			if strings.TrimSuffix(repository.URL, "/") == strings.TrimSuffix(url, "/") {
				return repository.Name
			}
		}
	}
	return ""
}

// produce runs a command that writes one archive, and returns that.
func (p Packer) produce(ctx context.Context, scratch string, args []string, source string) (string, error) {
	dir, err := os.MkdirTemp(scratch, "out-")
	if err != nil {
		return "", err
	}
	if _, err := p.run(ctx, append(args, "--destination="+dir, "--", source)...); err != nil {
		return "", err
	}
	written, err := os.ReadDir(dir)
	if err != nil || len(written) == 0 {
		return "", cmp.Or(err, fmt.Errorf("helm %s wrote no archive of %s", args[0], source))
	}
	return filepath.Join(dir, written[0].Name()), nil
}

type dependency struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Repository string `json:"repository"`
}

func readDependencies(dir string, files ...string) (all []dependency, err error) {
	for _, name := range files {
		var listed struct {
			Dependencies []dependency `json:"dependencies"`
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = yaml.Unmarshal(data, &listed)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		all = append(all, listed.Dependencies...)
	}
	return all, nil
}

func (d dependency) allows(version string) bool {
	constraint, err := semver.NewConstraint(cmp.Or(d.Version, ">=0.0.0-0"))
	parsed, malformed := semver.NewVersion(version)
	return err == nil && malformed == nil && constraint.Check(parsed)
}

// packDir packs the last of a chain of charts, each of which depends on the next. It does so in a
// directory of links to the chart's files, where the dependencies are those of today and no others.
func (p Packer) packDir(ctx context.Context, chain []string, scratch string) (string, error) {
	dir := chain[len(chain)-1]
	if slices.Index(chain, dir) < len(chain)-1 {
		return "", fmt.Errorf("the chart %s depends on itself", dir)
	}
	wanted, err := readDependencies(dir, "Chart.yaml", "requirements.yaml")
	if err != nil {
		return "", err
	}
	if len(wanted) == 0 {
		return p.produce(ctx, scratch, []string{"package"}, dir)
	}
	subcharts, err := p.subcharts(ctx, chain, wanted, scratch)
	if err != nil {
		return "", err
	}
	linked, err := os.MkdirTemp(scratch, "chart-")
	if err != nil {
		return "", err
	}
	own, err := os.ReadDir(dir)
	for _, file := range own {
		if file.Name() != "charts" {
			err = errors.Join(err, os.Symlink(filepath.Join(dir, file.Name()), filepath.Join(linked, file.Name())))
		}
	}
	err = errors.Join(err, os.Mkdir(filepath.Join(linked, "charts"), 0o700))
	for name, path := range subcharts {
		err = errors.Join(err, os.Symlink(path, filepath.Join(linked, "charts", name)))
	}
	if err != nil {
		return "", err
	}
	return p.produce(ctx, scratch, []string{"package"}, linked)
}

// archiveSet holds the paths of the dependencies that lie packed in a chart.
type archiveSet map[archiveID]string

type archiveID struct{ name, version string }

// subcharts returns what belongs in a chart's directory charts, by name. An archive that is there already serves if its version is right.
func (p Packer) subcharts(ctx context.Context, chain []string, wanted []dependency, scratch string) (map[string]string, error) {
	dir := chain[len(chain)-1]
	locked, err := readDependencies(dir, "Chart.lock", "requirements.lock")
	if err != nil {
		return nil, err
	}
	found, archives := map[string]string{}, archiveSet{}
	vendored, _ := os.ReadDir(filepath.Join(dir, "charts")) // there may be none
	for _, file := range vendored {
		found[file.Name()] = filepath.Join(dir, "charts", file.Name())
		for _, d := range wanted {
			version, isOfIt := strings.CutPrefix(strings.TrimSuffix(file.Name(), ".tgz"), d.Name+"-")
			if _, malformed := semver.NewVersion(version); isOfIt && malformed == nil && d.Repository != "" {
				archives[archiveID{d.Name, version}] = filepath.Join(dir, "charts", file.Name())
				delete(found, file.Name())
			}
		}
	}
	for _, d := range wanted {
		if _, unpacked := found[d.Name]; unpacked || d.Repository == "" {
			continue
		}
		if i := slices.IndexFunc(locked, func(l dependency) bool { return l.Name == d.Name && d.allows(l.Version) }); i >= 0 {
			d.Version = locked[i].Version
		}
		archive, err := p.dependency(ctx, chain, d, archives, scratch)
		if err != nil {
			return nil, fmt.Errorf("the dependency %s of %s: %w", d.Name, dir, err)
		}
		found[fmt.Sprintf("%s-%.4x.tgz", d.Name, sha256.Sum256([]byte(d.Version)))] = archive
	}
	return found, nil
}

func (p Packer) dependency(ctx context.Context, chain []string, d dependency, archives archiveSet, scratch string) (string, error) {
	if path, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal {
		if !filepath.IsAbs(path) {
			path = filepath.Join(chain[len(chain)-1], path)
		}
		return p.packDir(ctx, append(slices.Clip(chain), path), scratch)
	}
	for _, id := range slices.SortedFunc(maps.Keys(archives), func(a, b archiveID) int { return strings.Compare(b.version, a.version) }) {
		if id.name == d.Name && d.allows(id.version) {
			return archives[id], nil
		}
	}
	chart := Chart{Ref: d.Name, Repo: d.Repository, Version: d.Version}
	alias := strings.TrimPrefix(strings.TrimPrefix(d.Repository, "@"), "alias:")
	if alias != d.Repository || strings.HasPrefix(d.Repository, "oci://") {
		chart.Ref, chart.Repo = strings.TrimSuffix(alias, "/")+"/"+d.Name, ""
	}
	return p.pull(ctx, chart, scratch)
}
