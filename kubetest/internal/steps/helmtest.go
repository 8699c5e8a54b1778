package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/helm"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// HelmTest runs the test hooks of a release. It is one planned test, whose subtests are the pods.
type HelmTest struct {
	Release   string `yaml:"helm-test" help:"a Helm release whose test pods to run"`
	Namespace string `yaml:"namespace,omitempty" help:"the release's namespace"`
}

func (a *HelmTest) Title() string { return "helm-test " + a.Release }
func (a *HelmTest) IsTest() bool  { return true }

func (a *HelmTest) Check(j job.Job, s job.Step) error {
	err := errors.Join(checkRelease(a.Release), checkNamespace(a.Namespace))
	if err == nil && !mayBeMade(j, s) {
		_, err = helm.Find(slices.Concat(j.Env, s.Env))
	}
	return err
}

func (a *HelmTest) choices() testChoices { return testChoices{} }

func (a *HelmTest) list(s job.Step) (tester.Step, error) {
	return tester.Step{Command: &tester.Command{Name: s.Name}}, nil
}

func (a *HelmTest) describe(job.Tests, job.Step, []*Site) runner.Description {
	return runner.Does("run the test pods of the release %s", a.Release)()
}

func (a *HelmTest) equip(ctx context.Context, t runner.Task, site *Site, s job.Step, _ bool) (tools, error) {
	to, _, err := site.helmApplier(t, s)
	if err == nil {
		err = site.noteApplied(ctx)
	}
	step := site.applyStep(s, a.Namespace, nil, false)
	return tools{own: func(ctx context.Context, batch driver.Batch) error { return a.run(ctx, to, step, batch) }}, err
}

func (a *HelmTest) run(ctx context.Context, to apply.Cluster, step apply.Step, batch driver.Batch) error {
	whole := events.Test{Status: events.Running, Started: time.Now()}
	batch.Recorder.Report(driver.Key{}, whole)
	var ended []events.Status
	err := to.TestRelease(ctx, step, a.Release, func(test apply.ChartTest) {
		if ctx.Err() == nil {
			ended = append(ended, runChartTest(ctx, test, batch))
		}
	})
	if ctx.Err() != nil {
		return err // it was stopped, and so did not finish
	}
	whole.Seconds, whole.Group = secondsSince(whole.Started), len(ended) > 0
	switch {
	case err != nil:
		whole.Status, whole.Message, whole.Group = events.Failed, err.Error(), false
	case slices.Contains(ended, events.Failed):
		whole.Status, whole.Message = events.Failed, "a test pod of the release "+a.Release+" failed"
	case slices.Contains(ended, events.Passed):
		whole.Status = events.Passed
	case len(ended) > 0:
		whole.Status, whole.Message = events.Skipped, "every test pod was simulated"
	default:
		whole.Status, whole.Message = events.Skipped, fmt.Sprintf("the release %s has no test pod", a.Release)
	}
	batch.Recorder.Report(driver.Key{}, whole)
	if events.ClassOf(err, events.TestFailure) != events.TestFailure {
		return err
	}
	return nil
}

func runChartTest(ctx context.Context, test apply.ChartTest, batch driver.Batch) events.Status {
	key, result := driver.Key{Subtest: test.Name}, events.Test{Name: test.Name, Status: events.Running, Started: time.Now()}
	log := batch.Recorder.Log(key)
	defer log.Close()
	batch.Recorder.Report(key, result)
	simulated, err := test.Run(ctx, driver.Tee{batch.Output, log})
	switch {
	case ctx.Err() != nil:
		return events.Running
	case err != nil:
		result.Status, result.Message = events.Failed, driver.Beginning(err.Error())
	case simulated:
		result.Status = events.Skipped
		result.Message = "its pod was only simulated; give its image with --image, or use --pull or --deployment=kind"
	default:
		result.Status = events.Passed
	}
	result.Seconds = secondsSince(result.Started)
	batch.Recorder.Report(key, result)
	return result.Status
}

func secondsSince(start time.Time) float64 {
	return time.Since(start).Round(time.Millisecond).Seconds()
}
