package disks

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/driver"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/signals/proc"
)

func TestANodeThatCannotMountIsRefusedWithCauseAndRemedy(t *testing.T) {
	const complaint = "mount: failed to setup loop device"
	err := probe(t.Context(), driver.Node{Name: "worker", Command: func(...string) proc.Command {
		return proc.Command{Path: "sh", Args: []string{"-c", "echo " + complaint + " >&2; exit 1"}}
	}})
	for _, want := range []string{complaint, "worker", "rootless"} {
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnInstallationThatNeverBeganCanBeCleanedUp(t *testing.T) {
	for _, deployment := range Addon().Deployments {
		i, ref := installer{deployertest.Host(t)}, deployers.Ref{Deployment: deployment, StateDir: t.TempDir()}
		if err := i.CollectLogs(t.Context(), ref, t.TempDir()); err != nil {
			t.Errorf("CollectLogs on %s: %v", deployment, err)
		}
		if err := i.Remove(t.Context(), ref); err != nil {
			t.Errorf("Remove on %s: %v", deployment, err)
		}
	}
}
