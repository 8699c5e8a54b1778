package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unique"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/internal/page"
	"github.com/kubetest/kubetest/internal/rundir"
)

// CommitKey is the key of a run's metadata that names the project's commit, as in Prow's started.json.
const CommitKey = "repo-commit"

// Options say how to read runs.
type Options struct {
	Store  Store         // nil if the binary has none
	Owners *owners.Table // may be nil
	// Unreadable is told of each run or directory that is left out, one at a time.
	Unreadable func(error)
}

// Read returns the history of all the runs in and below some directories, of this machine or of a bucket.
func Read(ctx context.Context, dirs []string, options Options) (History, error) {
	r := reader{unreadable: options.Unreadable}
	r.visits.SetLimit(bucket.Parallel)
	local := &disk{}
	var err error
	for _, dir := range dirs {
		if err = r.begin(ctx, dir, local, options.Store); err != nil {
			err = fmt.Errorf("look for runs in %s: %w", dir, err)
			break
		}
	}
	if err = cmp.Or(err, r.visits.Wait(), context.Cause(ctx)); err != nil {
		return History{}, err
	}
	if len(r.runs) == 0 {
		const remedy = "name the directories of --dump, or a job's in the bucket of --upload"
		err = fmt.Errorf("no run with tests is in or below %s; %s", strings.Join(dirs, ", "), remedy)
		return History{}, events.Classify(events.Usage, err)
	}
	return build(r.runs, options.Owners), nil
}

type reader struct {
	visits     errgroup.Group
	unreadable func(error)

	mu   sync.Mutex
	runs []*foundRun
}

// foundRun is as much of a run as its history needs, which is far less than its result.
type foundRun struct {
	Run
	id, deployment, version string
	merged                  []string
	tests                   []foundTest
}

type foundTest struct {
	Result
	identity       unique.Handle[identity]
	owner          unique.Handle[string]
	runs, failures int
}

func (r *reader) skip(ctx context.Context, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() == nil {
		r.unreadable(err)
	}
}

// begin visits a directory that the user named.
func (r *reader) begin(ctx context.Context, dir string, local *disk, store Store) error {
	if base := filepath.Base(dir); base == rundir.EventsFile || base == rundir.ResultFile {
		dir = strings.TrimSuffix(dir, base)
	}
	dir = cmp.Or(strings.TrimSuffix(dir, "/"), dir, ".")
	from, class := source(local), events.Usage
	if inBucket(dir) {
		if _, err := bucket.Parse(dir); err != nil || store == nil {
			return events.Classify(events.Usage, cmp.Or(err, errors.New("this kubetest was built without a store for buckets")))
		}
		from, class = bucketSource{store}, events.Infrastructure
	}
	names, err := from.list(ctx, dir)
	if err == nil {
		r.visit(ctx, from, dir, names, "")
	}
	return events.Classify(class, err)
}

// visit reads the run in a directory with these names, and those below it. commit is the one that a Prow build above has.
func (r *reader) visit(ctx context.Context, from source, dir string, names []string, commit string) {
	if slices.Contains(names, "started.json") {
		var started struct {
			Commit string `json:"repo-commit"`
		}
		_ = json.Unmarshal(readSmall(ctx, from, dir+"/started.json"), &started) // the commit then stays unknown
		commit = started.Commit
	}
	commands, err := readCommands(ctx, from, dir, names)
	if err != nil && slices.Contains(names, "report.html") { // many programs write a result.json
		r.skip(ctx, err)
	}
	tested := false
	for _, command := range commands {
		if len(command.Specs) > 0 {
			run := newFoundRun(command, dir, commit)
			r.mu.Lock()
			r.runs, tested = append(r.runs, run), true
			r.mu.Unlock()
		}
	}
	for _, name := range names {
		below, isDir := strings.CutSuffix(dir+"/"+name, "/")
		switch {
		case ctx.Err() != nil, name == ".git/", name == "logs/" && tested, name == "variants/" && tested:
		case isDir:
			r.enter(ctx, from, below, commit)
		case inBucket(dir) && strings.Contains(dir, "/pr-logs/directory/") && name != "latest-build.txt":
			r.enter(ctx, from, strings.TrimSpace(string(readSmall(ctx, from, below))), "") // it links to a presubmit's build
		}
	}
}

func (r *reader) enter(ctx context.Context, from source, dir, commit string) {
	visit := func() error {
		names, err := from.list(ctx, dir)
		if err != nil {
			r.skip(ctx, err)
		}
		r.visit(ctx, from, dir, names, commit)
		return nil
	}
	if !r.visits.TryGo(visit) {
		_ = visit()
	}
}

func readSmall(ctx context.Context, from source, name string) []byte {
	file, err := from.open(ctx, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return data
}

func readCommands(ctx context.Context, from source, dir string, names []string) ([]events.Result, error) {
	for _, name := range []string{rundir.EventsFile, rundir.ResultFile} {
		if slices.Contains(names, name) {
			file, err := from.open(ctx, dir+"/"+name)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return rundir.ReadCommands(file, dir+"/"+name)
		}
	}
	return nil, nil
}

func newFoundRun(r events.Result, dir, commit string) *foundRun {
	run := &foundRun{Run: Run{r.Started, cmp.Or(r.Metadata[CommitKey], commit), dir}, id: r.Run.ID, merged: r.Run.Merged}
	if len(r.Clusters) > 0 && len(r.Variants) == 0 {
		run.deployment, run.version = r.Clusters[0].Deployment, semver.MajorMinor(r.Clusters[0].ServerVersion)
	}
	run.tests = make([]foundTest, 0, len(r.Specs))
	occurrences := map[identity]int{}
	for i, anchor := range page.Anchors(r.Specs) {
		test := r.Specs[i]
		id := identity{Name: test.Name, Variant: test.Variant, Step: test.Step, Package: test.Package, suite: test.Suite}
		occurrences[id]++
		id.occurrence = occurrences[id]
		found := foundTest{identity: unique.Make(id), owner: unique.Make(test.Owner), runs: test.Runs, failures: test.Failures}
		found.Status, found.Seconds = events.Status(unique.Make(string(test.Status)).Value()), test.Seconds
		if test.Troubled() {
			found.anchor, found.failures = anchor, max(1, test.Failures)
		}
		if test.Status == events.Failed && test.Failures < test.Runs {
			found.Status = events.Flaky
		}
		if found.ran() {
			found.runs = max(1, test.Runs)
		}
		run.tests = append(run.tests, found)
	}
	return run
}
