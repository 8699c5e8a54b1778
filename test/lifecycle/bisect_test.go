package lifecycle

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// bisecting has the releases v1.33.0 to v1.33.8, on which the test fails from v1.33.6 on.
func bisecting(t *testing.T, env ...string) world {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/release/stable-1.33.txt" {
			fmt.Fprint(w, "v1.33.8")
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(host.Close)
	w := newWorld(t, slices.Concat([]string{
		"KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL=" + host.URL,
		`ON_UP=echo "${KUBETEST_KUBERNETES_VERSION##*.}" >patch; [ "$KUBETEST_KUBERNETES_VERSION" != "$BROKEN" ] || exit 1`,
		`ON_TEST=[ "$(cat patch)" -lt 6 ] || exit 1`,
	}, env)...)
	w.setenv("KUBETEST_CACHE=" + w.Path("cache"))
	return w
}

func (w world) bisect(more ...string) []string {
	return slices.Concat([]string{"bisect", "--good", "v1.33.0", "--bad=1.33.8", "--deployment=stub"},
		more, []string{"--", "stub-test", "--good"})
}

func TestBisectPrintsTheFirstBadReleaseAndSkipsAFailedCluster(t *testing.T) {
	w := bisecting(t, "BROKEN=v1.33.4")
	if got := w.Run(w.bisect()...).Expect(0, "v1.33.4 is skipped").Stdout; got != "v1.33.6\n" {
		t.Errorf("stdout is %q", got)
	}
	w.setenv("BROKEN=v1.33.5")
	if got := w.Run(w.bisect()...).Expect(3, "v1.33.6 or one of v1.33.5").Stdout; got != "" {
		t.Errorf("an open search printed %q", got)
	}
	w.assertNothingLeft()
}

func TestBisectRepeatsATryAgainstAFlake(t *testing.T) {
	w := bisecting(t, `ON_TEST=[ "$(cat patch)" -lt 6 ] || mkdir "seen-$(cat patch)" || exit 1`)
	if got := w.Run(w.bisect("--tries=2")...).Expect(0).Stdout; strings.TrimSpace(got) != "v1.33.6" {
		t.Errorf("stdout is %q", got)
	}
	w.setenv("ON_TEST=")
	w.Run(w.bisect()...).Expect(1, "pass on v1.33.8, which was given as bad")
}
