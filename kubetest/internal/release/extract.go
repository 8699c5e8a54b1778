package release

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/suggest"
)

const gkeReleases = "gs://gke-release-staging/kubernetes/release"

// Extract is a valid value of --extract. The zero value is the default version.
type Extract struct {
	value string // as the user wrote it
	// A published build is at base/version, or is named by the file at marker.
	// Addresses without a scheme are relative to the release host.
	base, version, marker string
	path                  string // a directory or tarball
	checkout              bool   // what the user's Kubernetes tree last built
}

var (
	versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+([-+][0-9A-Za-z.+_-]+)?$`)
	minorPattern   = regexp.MustCompile(`^v?(\d+\.\d+)$`)
	gkePattern     = regexp.MustCompile(`-gke\.\d+$`)
	releaseMarker  = regexp.MustCompile(`^(stable|latest)(-\d+(\.\d+)?)?$`)
	ciMarker       = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)
)

func isVersion(text string) bool { return len(text) <= 128 && versionPattern.MatchString(text) }

// isTagged says whether a version is a tag of the Kubernetes repository, which any source may have.
func isTagged(version string) bool {
	return taggedPattern.MatchString(version) && semver.IsValid(version)
}

var taggedPattern = regexp.MustCompile(`^v1\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?$`)

// ParseExtract checks a value of --extract, whose $VARIABLES the caller has
// expanded. It does no I/O. Its errors are usage errors.
func ParseExtract(value string) (Extract, error) {
	value = strings.TrimSpace(value)
	if value == "" {
		return Extract{}, nil
	}
	e, err := parseExtract(value)
	if err != nil {
		return Extract{}, err
	}
	e.value = value
	return e, nil
}

func parseExtract(value string) (Extract, error) {
	first, rest, _ := strings.Cut(value, "/")
	switch {
	case first == "gs:", first == "https:", first == "http:":
		return parseAddress(value)
	case strings.HasPrefix(value, "file://") && value != "file://":
		return Extract{path: strings.TrimPrefix(value, "file://")}, nil
	case strings.Contains(value, "://"):
		return Extract{}, usagef("--extract=%s: an address starts with gs://, https://, http:// or file://", value)
	case isTarball(value):
		return Extract{path: value}, nil
	case isVersion(value), isVersion("v" + value):
		return exactly("v" + strings.TrimPrefix(value, "v")), nil
	case first == "release":
		return parseRelease(value, strings.TrimSuffix(rest, ".txt"))
	case first == "ci":
		return parseCI(value, strings.TrimSuffix(rest, ".txt"))
	case first == "bazel":
		return Extract{}, usagef("--extract=%s: Kubernetes no longer builds with Bazel; use --build, or --extract=local after make", value)
	case first == "gci":
		return Extract{}, usagef("--extract=%s: versions are no longer looked up by node image; name one, such as --extract=%s",
			value, DefaultVersion)
	case value == "gke", strings.HasPrefix(value, "gke-") && rest == "":
		return Extract{}, usagef("--extract=%s: versions are not looked up in GKE; leave --extract out to get GKE's default "+
			"with --deployment=gke, or name a version such as %s", value, DefaultVersion)
	case strings.Contains(value, "/"), value == ".", value == "..":
		return Extract{path: value}, nil
	case value == "local":
		return Extract{checkout: true}, nil
	}
	if minor := minorPattern.FindStringSubmatch(value); minor != nil {
		return Extract{}, usagef("--extract=%s: give all three numbers, as in v%s.0, or release/stable-%[2]s for the newest patch",
			value, minor[1])
	}
	if releaseMarker.MatchString(value) {
		return Extract{}, usagef("--extract=%s: did you mean \"release/%[1]s\"?", value)
	}
	return Extract{}, usagef("--extract=%s: want a version such as %s, release/stable, ci/latest, gs://..., local, or a "+
		"path such as ./%[1]s%[3]s",
		value, DefaultVersion, suggest.Hint(value, []string{"local", "release/stable", "release/latest"}))
}

func exactly(version string) Extract {
	switch {
	case gkePattern.MatchString(version):
		return Extract{base: gkeReleases, version: version}
	case strings.Contains(version, "+"):
		return Extract{base: "ci", version: version}
	default:
		return Extract{base: "release", version: version}
	}
}

func parseRelease(value, name string) (Extract, error) {
	switch {
	case isVersion(name):
		return Extract{base: "release", version: name}, nil
	case releaseMarker.MatchString(name):
		return Extract{base: "release", marker: "release/" + name + ".txt"}, nil
	}
	return Extract{}, usagef("--extract=%s: the release markers are stable, latest, stable-X.Y and latest-X.Y%s",
		value, suggest.Hint(value, []string{"release/stable", "release/latest"}))
}

func parseCI(value, name string) (Extract, error) {
	switch {
	case isVersion(path.Base(name)) && (path.Dir(name) == "." || path.Dir(name) == "fast"):
		return Extract{base: path.Join("ci", path.Dir(name)), version: path.Base(name)}, nil
	case !ciMarker.MatchString(name):
		return Extract{}, usagef("--extract=%s: want the name of a marker, as in ci/latest or ci/fast/latest-fast", value)
	case strings.HasPrefix(name, "gke-"):
		return Extract{base: gkeReleases, marker: gkeReleases + "/" + name + ".txt"}, nil
	case strings.HasSuffix(name, "-fast"):
		return Extract{base: "ci/fast", marker: "ci/" + name + ".txt"}, nil
	}
	return Extract{base: "ci", marker: "ci/" + name + ".txt"}, nil
}

func parseAddress(value string) (Extract, error) {
	address := strings.TrimRight(value, "/")
	if strings.HasPrefix(value, "gs:") {
		u, err := bucket.Parse(value)
		if err != nil {
			return Extract{}, usagef("--extract: %w", err)
		}
		address = u.String()
	} else if err := checkHTTP(value); err != nil {
		return Extract{}, usagef("--extract: %w", err)
	}
	base, last := path.Split(address)
	base = strings.TrimSuffix(base, "/")
	switch {
	case !strings.Contains(base, "://"): // last is the host
	case strings.HasSuffix(last, ".txt"):
		return Extract{base: base, marker: address}, nil
	case isVersion(last) && !isTarball(last):
		return Extract{base: base, version: last}, nil
	}
	return Extract{}, usagef("--extract=%s: an address ends in a version, such as /%s, or in a marker, such as /latest.txt",
		redacted(value), DefaultVersion)
}

func isTarball(name string) bool {
	return strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar")
}

// Version returns the version if it is known without looking anything up, else "".
func (e Extract) Version() string {
	if e.value == "" {
		return DefaultVersion
	}
	return e.version
}

// String says what would be used and where it would be looked for.
func (e Extract) String() string {
	switch {
	case e.value == "":
		return DefaultVersion + " (the default)"
	case e.checkout:
		return "the last build in the Kubernetes checkout"
	case e.path != "":
		return "the build in " + e.path
	case e.marker != "":
		return "the version named by " + place(e.marker) + ", from " + place(e.base)
	case e.base == "release":
		return e.version
	}
	return e.version + " from " + place(e.base)
}

func place(address string) string {
	if strings.Contains(address, "://") {
		return redacted(address)
	}
	return address + " on the release host"
}

// orDefault spells out the zero value.
func (e Extract) orDefault() Extract { return cmp.Or(e, exactly(DefaultVersion)) }
