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
	"github.com/kubetest/kubetest/kubetest/internal/job"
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

type resourceLists map[moment][]string

func (p *Plan) listResources(at moment) runner.Stage {
	file := map[moment]string{listBefore: "before", listUp: "cluster-up", listDown: "cluster-down", listAfter: "after"}[at]
	return when(p.run.Job.CheckLeaks, p.each(func(r *job.Run, c *cluster.Cluster) runner.Step {
		return runner.Step{
			Name: "listResources " + string(at), Limit: r.Job.Timeouts.ForDump(), Continue: true,
			If: func() bool { return c.Recorded() && (at == listBefore || p.resources[listBefore] != nil) },
			Describe: func() runner.Description {
				return runner.Description{Does: "list the account's resources"}.With(Scripts(r, c, "").ListResources...)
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
				p.resources[at] = append([]string{}, lines...)
				return writeResources(r, file, lines)
			},
		}
	})...)
}

func (p *Plan) diffResources() runner.Stage {
	return when(p.run.Job.CheckLeaks, p.each(func(r *job.Run, c *cluster.Cluster) runner.Step {
		return runner.Step{
			Name: "diffResources", Describe: runner.Does("fail if the run added resources that remain"),
			If: func() bool { return p.resources[listBefore] != nil && p.resources[listAfter] != nil },
			Run: func(_ context.Context, t runner.Task) error {
				if !c.Gone() {
					t.Log.Warn("the cluster stays, so leaked resources cannot be told from its own")
					return nil
				}
				leaked := added(p.resources[listBefore], p.resources[listAfter])
				err := writeResources(r, "diff", leaked)
				if len(leaked) > 0 {
					return events.Classify(events.Leaked, errors.Join(fmt.Errorf("%d leaked resources:\n%s", len(leaked), strings.Join(leaked, "\n")), err))
				}
				return err
			},
		}
	})...)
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
func writeResources(r *job.Run, name string, lines []string) error {
	if r.Path() == "" {
		return nil
	}
	return atomicfile.Write(filepath.Join(r.Path(), "gcp-resources-"+name+".txt"), []byte(strings.Join(append(lines, ""), "\n")), 0o644)
}
