package tester

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/signals/proc"
)

const upstreamDescription = "Kubernetes e2e suite"

// listing is what a dry run shows: all of a suite's specs, selected or not.
type listing struct {
	report ginkgo.Report
	specs  []listed // in an order that is the same on every machine
}

type listed struct {
	id, name   string
	key        ginkgo.Key
	labels     []string
	location   ginkgo.Location
	containers []container // outermost first

	selected, pending bool
	// serial and ordered are Ginkgo's decorators; nil if the suite is too old to say.
	serial, ordered *bool
}

type container struct {
	text     string
	location ginkgo.Location
}

// tagged reports whether the spec has a label, or has it in its text as Kubernetes does.
func (s listed) tagged(label string) bool {
	return slices.Contains(s.labels, label) || strings.Contains(s.name, "["+label+"]")
}

func (l *listing) upstream() bool { return l.report.Description == upstreamDescription }

func (l *listing) names() []string {
	names := make([]string, len(l.specs))
	for i, spec := range l.specs {
		names[i] = spec.name
	}
	return names
}

// list asks the suite, since it may add filters of its own.
func (s *Suite) list(ctx context.Context, filters []string) (*listing, error) {
	scratch, err := os.MkdirTemp(s.source.WorkDir, "list")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	env, err := s.offlineEnv(scratch)
	if err != nil {
		return nil, err
	}
	report := filepath.Join(scratch, "dry-run.json")
	// Reporting nodes run in a dry run too, and would record every spec as passed.
	args := redirect(s.source.Args, func(string) string { return scratch })
	if hasFlag(args, "ginkgo.timeout") { // once it is over, a dry run shows specs as not selected
		args = append(args, "--ginkgo.timeout="+forever.String())
	}
	var output opening
	failed := proc.Run(ctx, proc.Command{
		Name: "list the specs", Path: s.binary, Dir: s.dir, Env: env, Output: tee{s.source.Output, &output},
		Args: slices.Concat([]string{"--ginkgo.dry-run", "--ginkgo.no-color", "--ginkgo.json-report=" + report}, filters, args),
	})
	if ctx.Err() != nil && failed != nil {
		return nil, failed
	}
	l, err := readListing(report)
	switch {
	case err == nil && l.report.Config.DryRun:
		return l, nil
	case err == nil:
		return nil, usagef("the suite ignores --ginkgo.dry-run, so it cannot be listed; pass ginkgo.GinkgoConfiguration() on to RunSpecs")
	case strings.Contains(output.refusal(), "-ginkgo.dry-run"), failed == nil && errors.Is(err, ginkgo.ErrNoReport):
		return nil, usagef("%s is not a Ginkgo v2 suite; run any other kind of test with --test-cmd", cmp.Or(s.source.Package, s.binary))
	case output.refusal() != "":
		return nil, usagef("the suite refuses --test_args: %s", output.refusal())
	}
	return nil, events.Classify(events.TestFailure, cmp.Or(failed, err))
}

func readListing(path string) (*listing, error) {
	l := &listing{}
	var err error
	if l.report, err = ginkgo.ReadReport(path, l.add); err != nil {
		return nil, err
	}
	l.number()
	return l, nil
}

func (l *listing) add(spec ginkgo.Spec) {
	if !spec.IsTest() {
		return
	}
	entry := listed{
		name: spec.Name(), key: spec.Key(), labels: spec.Labels(), location: spec.LeafNodeLocation,
		selected: !spec.PassedOver(), pending: spec.State == ginkgo.Pending,
		serial: spec.IsSerial, ordered: spec.IsInOrderedContainer,
	}
	for i, text := range spec.ContainerHierarchyTexts[:min(len(spec.ContainerHierarchyTexts), len(spec.ContainerHierarchyLocations))] {
		entry.containers = append(entry.containers, container{text, spec.ContainerHierarchyLocations[i]})
	}
	l.specs = append(l.specs, entry)
}

// number sorts the specs, which Ginkgo shuffled, and gives each an ID that does
// not depend on the directory in which the suite was compiled.
func (l *listing) number() {
	last := func(pending bool) int {
		if pending {
			return 1
		}
		return 0
	}
	slices.SortFunc(l.specs, func(a, b listed) int {
		if a.name != b.name {
			return strings.Compare(a.name, b.name)
		}
		return cmp.Or(strings.Compare(a.key.Title, b.key.Title), strings.Compare(a.location.FileName, b.location.FileName),
			a.location.LineNumber-b.location.LineNumber, last(a.pending)-last(b.pending))
	})
	nth := 0
	for i := range l.specs {
		spec := &l.specs[i]
		sum := sha256.Sum256([]byte(spec.name))
		spec.id = fmt.Sprintf("%x", sum[:8])
		if nth++; i == 0 || l.specs[i-1].name != spec.name {
			nth = 1
		} else {
			spec.id += fmt.Sprintf("-%d", nth)
		}
	}
}
