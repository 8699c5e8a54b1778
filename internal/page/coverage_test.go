package page

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubetest/kubetest/artifacts/events"
)

func TestTheReportShowsCoverageByPackageAndThePodsOfEachImage(t *testing.T) {
	dir := fstest.MapFS{"coverage.out": {Data: []byte("mode: atomic\nm/a/x.go:1.1,2.2 3 7\nm/a/y.go:1.1,2.2 1 0\nm/b/z.go:1.1,2.2 4 0\n")}}
	page, err := Report(events.Result{Images: []events.Image{{Name: "app:dev", ID: "sha256:1", Pods: 2}}}, dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"m/a</span>", "<b>75.0%</b>", "m/b</span>", "<b>0.0%</b>", "37.5% of 8 statements", "app:dev",
		"ran in 2 pods"} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the report lacks %q", want)
		}
	}
}
