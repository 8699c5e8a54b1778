package framework

import (
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
)

// Tag classifies specs. Given to Describe or It, it becomes both a Ginkgo label
// and "[Tag]" in the text, so label filters and focus patterns both find it.
type Tag string

// The tags that keep a spec out of quick or shared runs.
const (
	// Slow specs take minutes.
	Slow Tag = "Slow"
	// Serial specs cannot share the cluster: Ginkgo runs them alone, after the others.
	Serial Tag = "Serial"
	// Disruptive specs break or restart parts of the cluster. Tag them Serial too.
	Disruptive Tag = "Disruptive"
	// Flaky specs are unreliable, and stay out of gating jobs.
	Flaky Tag = "Flaky"
)

// SIG returns the tag "sig-NAME", which names a spec's owner.
func SIG(name string) Tag { return Tag("sig-" + name) }

// Feature returns the tag "Feature:NAME", for specs that need what a default
// cluster lacks. It only selects: Framework.Require is what skips.
func Feature(name string) Tag { return Tag("Feature:" + name) }

// Describe is ginkgo.Describe, and also takes Tags, which it puts before the text.
func Describe(text string, args ...any) bool {
	ginkgo.GinkgoHelper()
	tags, args := expandTags(args)
	return ginkgo.Describe(strings.TrimSpace(tags+" "+text), args...)
}

// It is ginkgo.It, and also takes Tags. They follow the text, so that it still
// reads as one sentence with its container's.
func It(text string, args ...any) bool {
	ginkgo.GinkgoHelper()
	tags, args := expandTags(args)
	return ginkgo.It(strings.TrimSpace(text+" "+tags), args...)
}

// expandTags replaces the Tags among args with Ginkgo's decorators, and returns their text.
func expandTags(args []any) (string, []any) {
	var texts []string
	var expanded []any
	for _, arg := range args {
		tag, isTag := arg.(Tag)
		text := "[" + string(tag) + "]"
		switch {
		case !isTag:
			expanded = append(expanded, arg)
		case slices.Contains(texts, text):
		case tag == Serial:
			texts, expanded = append(texts, text), append(expanded, ginkgo.Serial) // which is a label too
		default:
			texts, expanded = append(texts, text), append(expanded, ginkgo.Label(string(tag)))
		}
	}
	return strings.Join(texts, " "), expanded
}
