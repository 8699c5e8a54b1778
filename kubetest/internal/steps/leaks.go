package steps

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// moment is when the account of a run's one cluster is listed, as the name of the step ends.
type moment string

const (
	listBefore moment = "Before"
	listUp     moment = "Up"
	listDown   moment = "Down"
	listAfter  moment = "After"
)

// account holds the lists of a cloud account's resources, by which leaks are found.
type account struct{ lists map[moment][]string }

func newAccount() *account { return &account{lists: map[moment][]string{}} }

func (a *account) list(site *Site, at moment) runner.Runnable {
	c := site.Cluster
	file := map[moment]string{listBefore: "before", listUp: "cluster-up", listDown: "cluster-down", listAfter: "after"}[at]
	return runner.Runnable{
		Name: "listResources " + string(at), Limit: site.Timeouts.ForDump(), Continue: true,
		If: func(runner.Status) bool { return c.Recorded() && (at == listBefore || a.lists[listBefore] != nil) },
		Describe: func() runner.Description {
			return runner.Description{Does: "list the account's resources"}.With(site.Scripts("").ListResources...)
		},
		Run: func(ctx context.Context, t runner.Task) error {
			lister, ok := cluster.As[deployers.ResourceLister](c, t.Host)
			if !ok {
				return fmt.Errorf("the %s deployer cannot list resources", c.Deployer.Name)
			}
			lines, err := lister.ListResources(ctx, c.Ref())
			if err != nil {
				return err
			}
			a.lists[at] = append([]string{}, lines...)
			return writeResources(site.Dir, file, lines)
		},
	}
}

func (a *account) diff(site *Site) runner.Runnable {
	return runner.Runnable{
		Name: "diffResources", Describe: runner.Does("fail if the run added resources that remain"),
		If: func(runner.Status) bool { return a.lists[listBefore] != nil && a.lists[listAfter] != nil },
		Run: func(_ context.Context, t runner.Task) error {
			if !site.Cluster.Gone() {
				t.Log.Warn("the cluster stays, so leaked resources cannot be told from its own")
				return nil
			}
			leaked := added(a.lists[listBefore], a.lists[listAfter])
			err := writeResources(site.Dir, "diff", leaked)
			if len(leaked) == 0 {
				return err
			}
			leak := fmt.Errorf("%d leaked resources:\n%s", len(leaked), strings.Join(leaked, "\n"))
			return events.Classify(events.Leaked, errors.Join(leak, err))
		},
	}
}

// added returns the lines that only after has, whatever their spacing.
func added(before, after []string) (lines []string) {
	counts := map[string]int{}
	for _, line := range before {
		counts[strings.Join(strings.Fields(line), " ")]++
	}
	for _, line := range after {
		key := strings.Join(strings.Fields(line), " ")
		if counts[key]--; counts[key] < 0 && key != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// writeResources uses the file names that Prow's jobs know, whatever the cloud.
func writeResources(dir, name string, lines []string) error {
	if dir == "" {
		return nil
	}
	return atomicfile.Write(filepath.Join(dir, "gcp-resources-"+name+".txt"), []byte(strings.Join(append(lines, ""), "\n")), 0o644)
}
