package tester

import (
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// unorderedLabel, given to RunSpecs, declares that a suite has no Ordered container.
const unorderedLabel = "Unordered"

// units groups the selected specs that cannot be run apart: those of one
// Ordered container, and those of one name, which no pattern tells apart.
func (l *listing) units(timings Timings) []spread.Unit {
	leader := make([]int, len(l.specs)) // a union-find forest
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	join := func(a, b int) { leader[max(find(a), find(b))] = min(find(a), find(b)) }

	firstNamed, firstIn := map[string]int{}, map[*node]int{}
	for i, whole := range l.wholes() {
		leader[i] = i
		if !l.specs[i].selected {
			continue
		}
		if first, seen := firstNamed[l.specs[i].name]; seen {
			join(first, i)
		} else {
			firstNamed[l.specs[i].name] = i
		}
		if first, seen := firstIn[whole]; seen {
			join(first, i)
		} else if whole != nil {
			firstIn[whole] = i
		}
	}

	var units []spread.Unit
	at, estimate := map[int]int{}, timings.estimator()
	for i, spec := range l.specs {
		if !spec.selected {
			continue
		}
		if find(i) == i {
			at[i], units = len(units), append(units, spread.Unit{ID: spec.id})
		}
		unit := &units[at[find(i)]]
		unit.Specs = append(unit.Specs, i)
		unit.Millis += estimate(spec)
		unit.Bytes += ginkgo.FocusCost(spec.name)
		unit.Serial = unit.Serial || l.decoratedSerial(spec) || spec.tagged("Serial")
	}
	return units
}

// decoratedSerial reports whether Ginkgo is known to run the spec alone.
// Upstream's framework adds the decorator wherever it adds the label.
func (l *listing) decoratedSerial(spec listed) bool {
	if spec.serial != nil {
		return *spec.serial
	}
	return l.upstream() && slices.Contains(spec.labels, "Serial")
}

// node is a container in the suite's tree.
type node struct {
	children map[container]*node
	// free says that some spec within is in no Ordered container.
	free bool
}

// wholes returns, for each spec, the container that must stay whole around it,
// or nil. A report says at most that a spec is in some Ordered container, so
// that is the outermost container that holds only such specs.
func (l *listing) wholes() []*node {
	hidden := l.hidesOrdered()
	root, paths := &node{}, make([][]*node, len(l.specs))
	for i, spec := range l.specs {
		free := spec.ordered == nil && !hidden || spec.ordered != nil && !*spec.ordered
		parent := root
		for _, c := range spec.containers {
			if parent.children == nil {
				parent.children = map[container]*node{}
			}
			if parent.children[c] == nil {
				parent.children[c] = &node{}
			}
			parent = parent.children[c]
			parent.free = parent.free || free
			if !free {
				paths[i] = append(paths[i], parent)
			}
		}
	}
	wholes := make([]*node, len(l.specs))
	for i, path := range paths {
		if at := slices.IndexFunc(path, func(n *node) bool { return !n.free }); at >= 0 {
			wholes[i] = path[at]
		} else if len(path) > 0 {
			wholes[i] = path[0] // a loop made look-alike containers, of which some are Ordered
		}
	}
	return wholes
}

// hidesOrdered reports whether any container may be Ordered, since neither the suite's Ginkgo nor its author says.
func (l *listing) hidesOrdered() bool {
	return len(l.specs) > 0 && l.specs[0].ordered == nil && !l.upstream() && !slices.Contains(l.report.Labels, unorderedLabel)
}

func (l *listing) whyWhole() string {
	if l.hidesOrdered() {
		return fmt.Sprintf("this suite's Ginkgo does not say which containers are Ordered, so each top-level one stays whole; update it to 2.34, or pass Label(%q) to RunSpecs if none is", unorderedLabel)
	}
	return "an Ordered container stays whole, as do specs of one name"
}
