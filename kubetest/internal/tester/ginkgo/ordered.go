package ginkgo

import (
	"slices"
	"strings"

	"github.com/kubetest/kubetest/internal/rerun"
)

// unorderedLabel, given to RunSpecs, declares that a suite has no Ordered container.
const unorderedLabel = "Unordered"

// node is a container in the suite's tree.
type node struct {
	number   int    // from 1
	prefix   string // of the names of its specs
	children map[container]*node
	// free says that some spec within is in no Ordered container.
	free bool
}

// findWholes gives each spec the container that must stay whole around it. A report says at
// most that a spec is in some Ordered container, so that is the outermost one that holds only such specs.
func (l *listing) findWholes() {
	hidden, nodes := l.hidesOrdered(), 0
	root, paths := &node{}, make([][]*node, len(l.specs))
	for i, spec := range l.specs {
		free := spec.ordered == nil && !hidden || spec.ordered != nil && !*spec.ordered
		parent := root
		for _, c := range spec.containers {
			if parent.children == nil {
				parent.children = map[container]*node{}
			}
			if parent.children[c] == nil {
				nodes++
				parent.children[c] = &node{number: nodes, prefix: parent.prefix}
				if c.text != "" {
					parent.children[c].prefix += c.text + " "
				}
			}
			parent = parent.children[c]
			parent.free = parent.free || free
			if !free {
				paths[i] = append(paths[i], parent)
			}
		}
	}
	for i, path := range paths {
		if at := slices.IndexFunc(path, func(n *node) bool { return !n.free }); at >= 0 {
			l.specs[i].whole = path[at]
		} else if len(path) > 0 {
			l.specs[i].whole = path[0] // a loop made look-alike containers, of which some are Ordered
		}
	}
}

// hidesOrdered reports whether any container may be Ordered, since neither the suite's Ginkgo nor its author says.
func (l *listing) hidesOrdered() bool {
	unknown := slices.ContainsFunc(l.specs, func(spec listed) bool { return spec.ordered == nil })
	return unknown && !l.upstream() && !slices.Contains(l.report.Labels, unorderedLabel)
}

// focusOf returns the pattern that runs a spec again, with the rest of its Ordered container.
func (l *listing) focusOf(spec listed) string {
	if spec.whole == nil {
		return rerun.Pattern(l.report.Description + " " + spec.name)
	}
	return strings.TrimSuffix(rerun.Pattern(strings.TrimSuffix(l.report.Description+" "+spec.whole.prefix, " ")), "$") + "( |$)"
}
