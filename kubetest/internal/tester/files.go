package tester

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// coverFlag would have every process overwrite one file, so the processes get files of their own, which are merged into it.
const coverFlag = "test.coverprofile"

// countOnce keeps dashboards from reading a test both in our JUnit and in its suite's. Upstream's suite answers
// our own --report-dir with every test at each start: that file moves to the logs. Any other is the user's, and stands for ours.
func (r *stepRun) countOnce(files []junit.File) (err error) {
	args := r.args()
	unasked := !args.Has("report-dir") && !args.Has("ginkgo.junit-report")
	for _, file := range files {
		if file.Err != nil || !junit.OnDashboards(file.Name) {
			continue
		}
		if unasked && slices.ContainsFunc(file.Cases, func(c junit.Case) bool { return c.Class == ginkgo.E2EDescription }) {
			if failed := r.plan.reports.Shelve(file.Name); failed != nil {
				err = errors.Join(err, fmt.Errorf("keep the suite's %s: %w", file.Name, failed))
			}
			continue
		}
		for _, c := range file.Cases {
			tests := r.shown[strings.TrimPrefix(c.Name, "[It] ")]
			for i, test := range tests {
				if !test.InJUnit && (test.Status == c.Status || test.Status == events.Flaky && c.Status == events.Passed) {
					test.InJUnit = true
					tests[i] = test
					r.Dir.Emit(events.Event{Spec: &test})
				}
			}
		}
	}
	return err
}

// coverFiles returns where the step's coverage is wanted.
func (s *plannedStep) coverFiles(dir RunDir) (paths []string) {
	if s.Command != nil {
		return nil
	}
	if s.Suite.Cover {
		paths = append(paths, filepath.Join(dir.Path(), rundir.CoverageFile))
	}
	flag, _ := testflag.Parse(s.Variables.With("ARTIFACTS=" + dir.Path()).ExpandAll(s.Suite.Args)).Lookup(coverFlag)
	if filepath.IsAbs(flag.Value) {
		paths = append(paths, flag.Value)
	} else if flag.Value != "" {
		paths = append(paths, filepath.Join(s.coverDir, flag.Value))
	}
	return paths
}

// mergeCoverage writes the step's coverage files anew, from the profiles of every step that shares them.
func (r *stepRun) mergeCoverage() error {
	for _, path := range r.step.coverFiles(r.Dir) {
		var profiles []string
		for _, s := range r.plan.steps {
			entries, _ := os.ReadDir(s.profiles) // a step that has not run has none
			for _, entry := range entries {
				if info, err := entry.Info(); err == nil && info.Size() > 0 && slices.Contains(s.coverFiles(r.Dir), path) {
					profiles = append(profiles, filepath.Join(s.profiles, entry.Name()))
				}
			}
		}
		if len(profiles) == 0 {
			continue // every process was killed, which has been reported
		}
		if err := rundir.MergeCoverage(path, profiles...); err != nil {
			return fmt.Errorf("merge the coverage profiles: %w", err)
		}
	}
	return nil
}
