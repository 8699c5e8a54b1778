// Package upgrade runs the suite Feature:Upgrade through the real binary, from one minor version to the next.
package upgrade

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// run returns the specs of one whole run.
func run(t *testing.T, code int, flags ...string) []events.Test {
	clitest.KubeBinariesOf(t, clitest.PreviousVersion, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	s := clitest.New(t)
	s.Run(append([]string{
		"--up", "--test", "--down", "--label-filter=Feature:Upgrade",
		"--extract=" + clitest.PreviousVersion, "--upgrade=" + clitest.DefaultVersion,
	}, flags...)...).Expect(code)
	s.AssertClean()
	return s.Result("_artifacts").Specs
}

// expect checks the specs whose names hold the keys of others. All the rest must have passed.
func expect(t *testing.T, specs []events.Test, others map[string]events.Status) {
	t.Helper()
	if len(specs) != 9 {
		t.Errorf("%d specs ran, want each of the 9 once", len(specs))
	}
	for _, spec := range specs {
		want := events.Passed
		for part, status := range others {
			if strings.Contains(spec.Name, part) {
				want = status
			}
		}
		if spec.Status != want {
			t.Errorf("%s: %s, want %s: %s", spec.Name, spec.Status, want, spec.Message)
		}
	}
}

func TestTheSuitePassesOnLocal(t *testing.T) {
	t.Parallel()
	specs := run(t, 0)
	expect(t, specs, map[string]events.Status{"data of a disk": events.Skipped})
	var measured []string
	for _, spec := range specs {
		for _, m := range spec.Measurements {
			if measured = append(measured, m.Name); m.Name == "upgrade/API downtime" && m.Value <= 0 {
				t.Error("the only API server was replaced, and no downtime was seen")
			}
		}
	}
	if want := []string{"upgrade/duration", "upgrade/API downtime", "upgrade/load balancer downtime"}; !slices.Equal(measured, want) {
		t.Errorf("measured %q, want %q", measured, want)
	}
}

func TestTheSuiteFailsUnderItsFaults(t *testing.T) {
	t.Parallel()
	specs := run(t, 1, "--deployment=kubemark", "--kubemark-nodes=2", "--addons=none", "--option=upgrade-fault=loses-data,ignores-budgets")
	expect(t, specs, map[string]events.Status{
		"Secrets and ConfigMaps": events.Failed, "disruption budget": events.Failed,
		"data of a disk": events.Skipped, "load balancer": events.Skipped,
	})
}
