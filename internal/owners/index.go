package owners

import (
	"slices"
	"strings"
)

// anchorLength is the most bytes of a pattern's text by which it is looked up.
const anchorLength = 8

// index finds the patterns that may cover a name without trying them all.
// It files each under its rarest anchor: a tag or a piece of text that every name it covers has.
type index struct {
	byTag, byText map[string][]int // places in the list of patterns
	lengths       []int            // of the anchors that are text
}

type anchor struct{ tag, text string }

func newIndex(patterns []*row) index {
	uses := map[anchor]int{}
	for _, pattern := range patterns {
		for _, a := range pattern.match.anchors() {
			uses[a]++
		}
	}
	x := index{byTag: map[string][]int{}, byText: map[string][]int{}}
	for i, pattern := range patterns {
		var rarest anchor // a pattern without any is tried for every name
		for _, a := range pattern.match.anchors() {
			if rarest == (anchor{}) || uses[a] < uses[rarest] || uses[a] == uses[rarest] && len(a.text) > len(rarest.text) {
				rarest = a
			}
		}
		if rarest.tag != "" {
			x.byTag[rarest.tag] = append(x.byTag[rarest.tag], i)
			continue
		}
		x.byText[rarest.text] = append(x.byText[rarest.text], i)
		if n := len(rarest.text); n > 0 && !slices.Contains(x.lengths, n) {
			x.lengths = append(x.lengths, n)
		}
	}
	return x
}

func (n name) anchors() (all []anchor) {
	for _, tag := range n.tags {
		all = append(all, anchor{tag: tag})
	}
	for literal := range strings.SplitSeq(n.text, "*") {
		length := anchorLength
		for length > len(literal) { // each length that is in use costs a pass over every name
			length /= 2
		}
		for i := 0; length > 0 && i+length <= len(literal); i++ {
			all = append(all, anchor{text: literal[i : i+length]})
		}
	}
	return all
}

// candidates returns, in order, the places of the patterns whose anchor is in test.
func (x index) candidates(test name) []int {
	found := slices.Clone(x.byText[""])
	for _, tag := range test.tags {
		found = append(found, x.byTag[tag]...)
	}
	for _, length := range x.lengths {
		for i := 0; i+length <= len(test.text); i++ {
			found = append(found, x.byText[test.text[i:i+length]]...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
