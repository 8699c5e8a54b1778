package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// parser walks the nodes itself, to keep each value's line and its text as typed: 1.30 is not 1.3.
type parser struct {
	file     *File
	dir      string
	problems usage.Problems
	visited  int
}

type item struct{ key, value *yaml.Node }

func (p *parser) origin(n *yaml.Node) string { return fmt.Sprintf("%s:%d", p.file.name, n.Line) }

func (p *parser) fail(n *yaml.Node, format string, args ...any) {
	if len(p.problems) < mostProblems && p.visited <= mostValues {
		p.problems.Addf("%s: %s", p.origin(n), fmt.Sprintf(format, args...))
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// resolve follows an alias. Once the file has yielded too many values, all are null.
func (p *parser) resolve(n *yaml.Node) *yaml.Node {
	if p.visited == mostValues {
		p.fail(n, "the file, with its aliases, has over %d values", mostValues)
	}
	p.visited++
	if p.visited > mostValues {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: n.Line}
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// items returns a mapping's own items, then those that it merges with <<.
func (p *parser) items(n *yaml.Node, within ...*yaml.Node) (all []item) {
	if n = p.resolve(n); isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode || slices.Contains(within, n) {
		p.fail(n, "want lines of the form \"key: value\"")
		return nil
	}
	lines := map[string]int{}
	var merged []item
	for i := 0; i+1 < len(n.Content) && p.visited <= mostValues; i += 2 {
		key, value := p.resolve(n.Content[i]), p.resolve(n.Content[i+1])
		switch first, repeated := lines[key.Value]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, one := range value.Content {
				merged = append(merged, p.items(one, append(within, n)...)...)
			}
		case key.ShortTag() == "!!merge":
			merged = append(merged, p.items(value, append(within, n)...)...)
		case repeated:
			p.fail(key, "%.80q is already set on line %d", key.Value, first)
		default:
			lines[key.Value], all = key.Line, append(all, item{key, value})
		}
	}
	for _, e := range merged {
		if _, set := lines[e.key.Value]; !set {
			lines[e.key.Value], all = e.key.Line, append(all, e)
		}
	}
	return all
}

// pairs returns a mapping as KEY=VALUE settings.
func (p *parser) pairs(n *yaml.Node) (pairs []string) {
	for _, e := range p.items(n) {
		pairs = append(pairs, e.key.Value+"="+p.text(e.key.Value, e.value))
	}
	return pairs
}

// list returns the items of a sequence, or one value as a list of it alone.
func (p *parser) list(name string, n *yaml.Node) (items []string) {
	if n.Kind != yaml.SequenceNode {
		return []string{p.text(name, n)}
	}
	for _, one := range n.Content {
		items = append(items, p.text(name, p.resolve(one)))
	}
	return items
}

func (p *parser) text(name string, n *yaml.Node) string {
	switch {
	case n.Kind != yaml.ScalarNode:
		p.fail(n, "%s takes one value; put text that starts with [ or {, or holds \": \", in single quotes", name)
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		p.fail(n, "%s: YAML reads %.40s as a tag; put the text in single quotes", name, n.Tag)
	case isNull(n):
		p.fail(n, "%s has no value; write '' for an empty one", name)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return strings.TrimSuffix(n.Value, "\n") // the end of a block's last line is not part of a pattern
	}
	return n.Value
}
