package tester

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
)

// reports looks after the JUnit files that a tester writes into the run directory.
type reports struct {
	options RunOptions
	watch   *junit.Watch
}

// report is one such file.
type report struct {
	name string // relative to the run directory
	junit.Totals
	malformed error
}

func watchReports(options RunOptions) (reports, error) {
	watch, err := junit.NewWatch(options.Dir.Path(), isOurs)
	return reports{options, watch}, events.Classify(events.Infrastructure, err)
}

func isOurs(name string) bool { return name == "junit_runner.xml" || name == "junit_specs.xml" }

// collect reads the files written since watchReports, and renames those that are malformed.
func (r reports) collect(each func(file string, c junit.Case)) ([]report, error) {
	paths, err := r.watch.End()
	var found []report
	for _, path := range paths {
		file := report{}
		file.name, _ = filepath.Rel(r.options.Dir.Path(), path)
		file.Totals, file.malformed = junit.Read(path, func(c junit.Case) {
			if each != nil {
				each(file.name, c)
			}
		})
		if errors.Is(file.malformed, junit.ErrMalformed) {
			renamed, failed := junit.Quarantine(path)
			err = errors.Join(err, failed)
			r.options.noticef("%s is malformed, and was renamed %s so that dashboards pass over it", file.name, filepath.Base(renamed))
		}
		found = append(found, file)
	}
	if err != nil {
		return found, events.Classify(events.Infrastructure, fmt.Errorf("keep the tester's reports: %w", err))
	}
	return found, nil
}

// collectUpstream is collect for upstream's suite, which answers our --report-dir with a JUnit file
// that has every spec again at each start. Those move to the logs, where dashboards pass over them.
func (r reports) collectUpstream() error {
	repeats := map[string]bool{}
	files, err := r.collect(func(file string, c junit.Case) { repeats[file] = repeats[file] || c.Class == upstreamDescription })
	for _, file := range files {
		if !repeats[file.name] || file.malformed != nil {
			continue
		}
		if failed := junit.Shelve(r.options.Dir.Path(), file.name); failed != nil {
			err = errors.Join(err, events.Classify(events.Infrastructure, fmt.Errorf("keep the suite's %s: %w", file.name, failed)))
		}
	}
	return err
}
