package release

import (
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

func TestDefaultVersion(t *testing.T) {
	w := newWorld(t)
	want := Release{Version: DefaultVersion, URL: w.ReleaseURL + "/release/" + DefaultVersion}
	if got := w.resolved(""); got != want || len(w.requests) > 0 {
		t.Errorf("got %+v after requests %v", got, w.requests)
	}
}

func TestMarkerIsReadOnceHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{"v1.33.4", "\uFEFFv1.33.4\r\n", "\xff\xfev\x001\x00.\x003\x003\x00.\x004\x00\n\x00"} {
		w := newWorld(t)
		w.host("release/stable-1.33.txt", text)
		w.hostBinary("release/v1.33.4", "kubectl")
		r := w.resolved("release/stable-1.33")
		w.host("release/stable-1.33.txt", "v1.33.5")
		w.expect(r, "kubectl", "kubectl of release/v1.33.4")
		if r.Marker != "release/stable-1.33" || !r.Chosen || w.asked("release/stable-1.33.txt") != 1 {
			t.Errorf("got %+v after requests %v", r, w.requests)
		}
	}
}

func TestBadMarkers(t *testing.T) {
	for name, c := range map[string]struct{ value, content, want string }{
		"missing":     {"ci/latest", "", "no such marker"},
		"a web page":  {"ci/latest", "<html>sign in", `"<html>sign in", which is not a version`},
		"a path":      {"ci/latest", "v1.33.4/../../x", "not a version"},
		"other minor": {"release/stable-1.3", "v1.33.4", "the marker for 1.3 names v1.33.4"},
		"no build":    {"ci/latest", ciVersion, "no build at"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			if c.content != "" {
				w.host(c.value+".txt", c.content)
			}
			_, err := w.tryResolve(c.value)
			expectError(t, err, events.Infrastructure, c.want)
		})
	}
}

func TestMarkerThatGoesBackwards(t *testing.T) {
	w := newWorld(t)
	for _, version := range []string{"v1.33.9", "v1.33.10", "v1.33.4"} {
		if w.warnings.Len() > 0 {
			t.Errorf("warned of a marker that went forwards: %s", &w.warnings)
		}
		w.host("release/stable.txt", version)
		if r := w.resolved("release/stable"); r.Version != version {
			t.Errorf("got %+v", r)
		}
	}
	w.expectWarning("went backwards, from v1.33.10 to v1.33.4")
}

func TestMarkerThatNamesAFastBuild(t *testing.T) {
	w := newWorld(t)
	w.host("ci/latest.txt", ciVersion)
	w.hostBinary("ci/fast/"+ciVersion, "kubectl")
	w.expect(w.resolved("ci/latest"), "kubectl", "kubectl of ci/fast/"+ciVersion)
	w.expectWarning("is in ci/fast and not in ci")
}

func TestReleaseHostIsLeftAloneUnlessItIsASource(t *testing.T) {
	w := newWorld(t)
	w.Sources = []Source{Conda}
	_, err := w.tryResolve("release/stable")
	expectError(t, err, events.Usage, "KUBETEST_SOURCES")
	_, err = w.Tree(t.Context(), w.resolved(""), t.TempDir(), false)
	expectError(t, err, events.Usage, "KUBETEST_SOURCES")
	if len(w.requests) > 0 {
		t.Errorf("requests: %v", w.requests)
	}
}

func TestAVersionNewerThanWeKnowGetsANotice(t *testing.T) {
	w := newWorld(t)
	if w.resolved(NewestMinor + ".99"); w.warnings.Len() > 0 {
		t.Errorf("warned of a patch release: %s", &w.warnings)
	}
	w.resolved("v1.99.0-alpha.1")
	w.expectWarning("v1.99.0-alpha.1 is newer than this kubetest")
}
