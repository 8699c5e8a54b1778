package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

const ciVersion = "v1.35.0-alpha.1.123+0123456789abcd"

func acceptedForms() map[string]Extract {
	return map[string]Extract{
		"v1.33.4":                    {base: "release", version: "v1.33.4"},
		" 1.33.4\r\n":                {base: "release", version: "v1.33.4"},
		"v1.35.0-rc.1":               {base: "release", version: "v1.35.0-rc.1"},
		ciVersion:                    {base: "ci", version: ciVersion},
		"v1.33.4-gke.100":            {base: gkeReleases, version: "v1.33.4-gke.100"},
		"release/stable":             {base: "release", marker: "release/stable.txt"},
		"release/latest-1.33.txt":    {base: "release", marker: "release/latest-1.33.txt"},
		"ci/k8s-stable2":             {base: "ci", marker: "ci/k8s-stable2.txt"},
		"ci/latest-fast":             {base: "ci/fast", marker: "ci/latest-fast.txt"},
		"ci/fast/latest-fast":        {base: "ci/fast", marker: "ci/fast/latest-fast.txt"},
		"ci/fast/" + ciVersion:       {base: "ci/fast", version: ciVersion},
		"ci/gke-latest":              {base: gkeReleases, marker: gkeReleases + "/gke-latest.txt"},
		"gs://builds/ci/latest.txt":  {base: "gs://builds/ci", marker: "gs://builds/ci/latest.txt"},
		"gs://builds/v1.33.4/":       {base: "gs://builds", version: "v1.33.4"},
		"https://a.test/ci/v1.33.4":  {base: "https://a.test/ci", version: "v1.33.4"},
		"local":                      {checkout: true},
		"local/bin":                  {path: "local/bin"},
		".":                          {path: "."},
		"file:///opt/k8s":            {path: "/opt/k8s"},
		"v1.33.4-linux-amd64.tar.gz": {path: "v1.33.4-linux-amd64.tar.gz"},
	}
}

func refusedForms() map[string]string {
	return map[string]string{
		"bazel/v1.20.0": "--build", "gke": "--deployment=gke", "gke-channel-rapid-latest": "--deployment=gke",
		"gci/gci-canary": "node image",
		"v1.33":          "release/stable-1.33", "stable": `"release/stable"`, "release/stabel": `"release/stable"`, "bin": "./bin",
		"ci/": "ci/latest", "ci/../x": "ci/latest", "gs://builds": "ends in a version", "gs://B/v1.33.4": "lower-case",
		"gs://builds/ci": "ends in a version", "s3://builds/v1.33.4": "gs://", "https://a.test/v1.33.4?x": "https://HOST/PATH",
	}
}

func TestParseExtract(t *testing.T) {
	for value, want := range acceptedForms() {
		want.value = strings.TrimSpace(value)
		if got, err := ParseExtract(value); got != want || err != nil {
			t.Errorf("ParseExtract(%q) = %#v, %v", value, got, err)
		}
	}
	for value, hint := range refusedForms() {
		_, err := ParseExtract(value)
		expectError(t, err, events.Usage, hint)
	}
}

func FuzzParseExtract(f *testing.F) {
	for value := range acceptedForms() {
		f.Add(value)
	}
	for value := range refusedForms() {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if version, err := parseMarker("ci/latest.txt", value); err == nil && strings.ContainsAny(version, "/\\ \n\x00?#%") {
			t.Errorf("marker version %q is not safe in a path", version)
		}
		e, err := ParseExtract(value)
		if err != nil {
			expectError(t, err, events.Usage, "--extract")
			return
		}
		kinds := slices.DeleteFunc([]bool{e.Version() != "", e.marker != "", e.path != "", e.checkout}, func(is bool) bool { return !is })
		if len(kinds) != 1 || e.String() == "" {
			t.Errorf("%#v is not of exactly one kind", e)
		}
		if strings.ContainsAny(e.version, "/\\ \n\x00?#%") || !strings.Contains(e.marker, "://") && strings.Contains(e.marker, "/../") {
			t.Errorf("%#v leaves its directory", e)
		}
		if again, err := ParseExtract(e.value); again != e || err != nil {
			t.Errorf("%#v parses again as %#v, %v", e, again, err)
		}
	})
}

func TestParseSources(t *testing.T) {
	for value, want := range map[string][]Source{"": {Official, Conda, Module}, " module, conda,module,": {Module, Conda}} {
		if got, err := ParseSources(value); !slices.Equal(got, want) || err != nil {
			t.Errorf("ParseSources(%q) = %v, %v", value, got, err)
		}
	}
	_, err := ParseSources("release,conad")
	expectError(t, err, events.Usage, `did you mean "conda"`)
}
