package ginkgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/signals/proc"
)

// listing is what a dry run shows: all of a suite's specs, selected or not.
type listing struct {
	report Report
	specs  []listed // in an order that is the same on every machine
}

type listed struct {
	name       string
	key        Key
	labels     []string
	location   Location
	containers []container // outermost first
	// whole is the container that must stay whole around the spec, if any.
	whole *node

	selected, pending bool
	// serial and ordered are Ginkgo's decorators; nil if the suite is too old to say, and its source does not.
	serial, ordered *bool
}

type container struct {
	text     string
	location Location
}

func (l *listing) upstream() bool {
	return l.report.Description == E2EDescription || l.report.Description == nodeDescription
}

var errNoSpecsRun = errors.New("RunSpecs was not called")

// List asks the suite, since it may add filters of its own.
func (s *Suite) List(ctx context.Context, filter driver.Filter, env driver.Environment) (driver.Listing, error) {
	l, err := s.dryRun(ctx, filter, env)
	if errors.Is(err, errNoSpecsRun) {
		return s.Entry.List(ctx, filter, env)
	} else if err != nil {
		return driver.Listing{}, err
	}
	s.filter, s.listing, s.index = filter, l, indexTitles(l)
	listing := s.describe()
	if l.report.Focused {
		return driver.Listing{}, focusedError(listing)
	}
	return listing, nil
}

func (s *Suite) dryRun(ctx context.Context, filter driver.Filter, env driver.Environment) (*listing, error) {
	scratch, err := os.MkdirTemp(s.WorkDir, "list")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if env.Cluster == nil {
		if env, err = withoutCluster(env, scratch); err != nil {
			return nil, err
		}
	}
	report := filepath.Join(scratch, "dry-run.json")
	env = env.With("ARTIFACTS=" + scratch)
	// Reporting nodes run in a dry run too, and would record every spec as passed.
	args := env.Variables.ExpandAll(s.Args.Redirect(func(string) string { return scratch }).Without("ginkgo.timeout").Words())
	var output driver.Head
	failed := proc.Run(ctx, proc.Command{
		Name: "list the specs", Path: s.Program.Path, Dir: s.Program.Dir, Output: driver.Tee{env.Output, &output},
		Env:  env.Env,
		Args: slices.Concat([]string{"--ginkgo.dry-run", "--ginkgo.no-color", "--ginkgo.json-report=" + report}, Flags(filter), args),
	})
	if ctx.Err() != nil && failed != nil {
		return nil, failed
	}
	l := &listing{}
	l.report, err = ReadReport(report, l.add)
	name := cmp.Or(s.Program.Package, s.Program.Path)
	switch complaint := output.FlagError(); {
	case err == nil && l.report.Config.DryRun:
		l.readOrdered(s.Program)
		l.arrange()
		return l, nil
	case err == nil:
		return nil, driver.Usagef("the suite ignores --ginkgo.dry-run, so it cannot be listed; " +
			"pass ginkgo.GinkgoConfiguration() on to RunSpecs")
	case failed == nil && errors.Is(err, ErrNoReport) && env.Cluster != nil && s.Entry != nil:
		return nil, errNoSpecsRun
	case strings.Contains(complaint, "-ginkgo.dry-run"), failed == nil && s.Program.Package == "" && errors.Is(err, ErrNoReport):
		return nil, driver.Usagef("%s is neither a Go test binary nor a Ginkgo v2 suite; run any other kind of test with --test-cmd", name)
	case complaint != "":
		return nil, driver.Usagef("the suite refuses --test_args: %s", complaint)
	case env.Cluster == nil && !strings.Contains(output.String(), "Ginkgo detected"): // a fault in the suite's structure
		return nil, driver.Failuref("%s %w: %w", name, driver.ErrNeedsCluster, cmp.Or(failed, err))
	}
	return nil, events.Classify(events.TestFailure, cmp.Or(failed, err))
}

// withoutCluster returns an environment in which a suite finds no cluster.
func withoutCluster(env driver.Environment, scratch string) (driver.Environment, error) {
	kubeconfig := filepath.Join(scratch, "kubeconfig")
	env.Env = slices.DeleteFunc(slices.Clone(env.Env), func(entry string) bool {
		return strings.HasPrefix(entry, control.Variable+"=") || strings.HasPrefix(entry, "KUBERNETES_SERVICE_")
	})
	// With an empty kubeconfig, kubectl would call localhost:8080. Nothing can listen on port 0.
	return env.With("KUBECONFIG="+kubeconfig, "KUBERNETES_MASTER=http://127.0.0.1:0"), os.WriteFile(kubeconfig, nil, 0o600)
}

func (l *listing) add(spec Spec) {
	if !spec.IsTest() {
		return
	}
	entry := listed{
		name: spec.Name(), key: spec.Key(), labels: spec.Labels(), location: spec.LeafNodeLocation,
		selected: !spec.PassedOver(), pending: spec.State == Pending,
		serial: spec.IsSerial, ordered: spec.IsInOrderedContainer,
	}
	for i, text := range spec.ContainerHierarchyTexts[:min(len(spec.ContainerHierarchyTexts), len(spec.ContainerHierarchyLocations))] {
		entry.containers = append(entry.containers, container{text, spec.ContainerHierarchyLocations[i]})
	}
	l.specs = append(l.specs, entry)
}

// arrange sorts the specs, which Ginkgo shuffled, and finds those that belong together.
func (l *listing) arrange() {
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
	l.findWholes()
}

func (s *Suite) describe() driver.Listing {
	l := s.listing
	listing := driver.Listing{Package: s.Program.Package, Description: l.report.Description, DefaultProcs: max(1, s.DefaultProcs)}
	if l.hidesOrdered() {
		listing.CoarseGroups = fmt.Sprintf("this suite's Ginkgo does not say which containers are Ordered, "+
			"so some top-level ones stay whole; update it to 2.34, or pass Label(%q) to RunSpecs if none is", unorderedLabel)
	}
	for _, spec := range l.specs {
		test := driver.Test{
			Name: spec.name, Title: spec.key.Title, Location: s.locate(spec.location), Selected: spec.selected,
			HeldBack: l.decoratedSerial(spec), Bytes: FocusCost(spec.name),
		}
		// Kubernetes has its tags in a spec's text.
		test.Serial = test.HeldBack || slices.Contains(spec.labels, "Serial") || strings.Contains(spec.name, "[Serial]")
		test.Labels = slices.DeleteFunc(append([]string{}, l.report.Labels...),
			func(label string) bool { return slices.Contains(spec.labels, label) })
		test.Labels = append(test.Labels, spec.labels...)
		if spec.whole != nil {
			test.Group = spec.whole.number
		}
		listing.Tests = append(listing.Tests, test)
	}
	return listing
}

func (s *Suite) locate(location Location) string {
	location.FileName = s.Program.Locate(location.FileName)
	return location.String()
}

// decoratedSerial reports whether Ginkgo is known to run the spec alone.
// Upstream's framework adds the decorator wherever it adds the label.
func (l *listing) decoratedSerial(spec listed) bool {
	if spec.serial != nil {
		return *spec.serial
	}
	return l.upstream() && slices.Contains(spec.labels, "Serial")
}

func focusedError(listing driver.Listing) error {
	var focused []string
	for _, test := range listing.Tests {
		if test.Selected {
			focused = append(focused, fmt.Sprintf("%s (%s)", test.Name, test.Location))
		}
	}
	const why = "focus was left in the source (FIt, FDescribe, Focus), so the other specs would not run; remove it with: ginkgo unfocus"
	return driver.Failuref("%s", strings.TrimSpace(why+"\n  "+driver.Abridge(focused, driver.MaxListed, "\n  ")))
}
