package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/internal/suggest"
)

// parser walks the nodes itself, to keep each value's line and its text as typed: 1.30 is not 1.3.
type parser struct {
	file     *File
	flags    []*pflag.Flag
	problems []error
	visited  int
}

type entry struct{ key, value *yaml.Node }

func (p *parser) origin(n *yaml.Node) string { return fmt.Sprintf("%s:%d", p.file.name, n.Line) }

func (p *parser) fail(n *yaml.Node, format string, args ...any) {
	if len(p.problems) < mostProblems {
		p.problems = append(p.problems, fmt.Errorf("%s: %s", p.origin(n), fmt.Sprintf(format, args...)))
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// resolve follows an alias. Once the file has yielded too many values, all are null.
func (p *parser) resolve(n *yaml.Node) *yaml.Node {
	if p.visited++; p.visited > mostValues {
		if p.visited == mostValues+1 {
			p.fail(n, "the file, with its aliases, has over %d values", mostValues)
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: n.Line}
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// entries returns a mapping's own entries, then those that it merges with <<.
func (p *parser) entries(n *yaml.Node, within ...*yaml.Node) (all []entry) {
	if n = p.resolve(n); isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode || slices.Contains(within, n) {
		p.fail(n, "want lines of the form \"key: value\"")
		return nil
	}
	lines := map[string]int{}
	var merged []entry
	for i := 0; i+1 < len(n.Content) && p.visited <= mostValues; i += 2 {
		key, value := p.resolve(n.Content[i]), p.resolve(n.Content[i+1])
		switch first, repeated := lines[key.Value]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, p.entries(item, append(within, n)...)...)
			}
		case key.ShortTag() == "!!merge":
			merged = append(merged, p.entries(value, append(within, n)...)...)
		case repeated:
			p.fail(key, "%.80q is already set on line %d", key.Value, first)
		default:
			lines[key.Value], all = key.Line, append(all, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, set := lines[e.key.Value]; !set {
			lines[e.key.Value], all = e.key.Line, append(all, e)
		}
	}
	return all
}

func (p *parser) settings(n *yaml.Node, top bool) (settings []Setting) {
	entries := p.entries(n)
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == "version" }); top && i >= 0 {
		if value := entries[i].value; value.Value != strconv.Itoa(Version) {
			p.fail(value, "version is that of the file's format, and this kubetest reads %d, not %.20q; Kubernetes' version is extract", Version, value.Value)
			return nil
		}
	}
	for _, e := range entries {
		name := e.key.Value
		i := slices.IndexFunc(p.flags, func(flag *pflag.Flag) bool { return flag.Name == name })
		switch {
		case top && name == "version":
		case top && name == "profiles":
			for _, profile := range p.entries(e.value) {
				p.file.profiles[profile.key.Value] = p.settings(profile.value, false)
			}
		case i < 0:
			p.unknown(e.key, top)
		default:
			settings = append(settings, Setting{Flag: name, Values: p.values(p.flags[i], e.value), Origin: p.origin(e.key)})
		}
	}
	return settings
}

func (p *parser) unknown(key *yaml.Node, top bool) {
	if len(p.problems) >= mostProblems {
		return
	}
	var names []string
	if top {
		names = []string{"version", "profiles"}
	}
	for _, flag := range p.flags {
		names = append(names, flag.Name)
	}
	hint := suggest.Hint(strings.TrimLeft(key.Value, "-"), names)
	if hint == "" {
		hint = `; the keys are the names in "kubetest help flags"`
	}
	p.fail(key, "unknown key %.80q%s", key.Value, hint)
}

func (p *parser) values(flag *pflag.Flag, n *yaml.Node) (values []string) {
	switch {
	case flag.Name == OptionFlag && n.Kind == yaml.MappingNode:
		for _, e := range p.entries(n) {
			values = append(values, e.key.Value+"="+p.text(e.key.Value, e.value))
		}
	case n.Kind == yaml.SequenceNode && Repeatable(flag):
		// A pattern such as [Slow] reads as a list. It must not become the pattern Slow unnoticed.
		if bracketed := n.Style == yaml.FlowStyle && len(n.Content) == 1 && n.Content[0].Style == 0; bracketed && (flag.Name == "focus" || flag.Name == "skip") {
			p.fail(n, `%s: [%s] is a list in YAML; write '\[%[2]s\]' for the tag, or leave the brackets out`, flag.Name, n.Content[0].Value)
		}
		for _, item := range n.Content {
			values = append(values, p.text(flag.Name, p.resolve(item)))
		}
	case flag.Value.Type() == "bool" && n.Kind == yaml.ScalarNode:
		var on bool
		if values = []string{p.text(flag.Name, n)}; !isNull(n) && n.Decode(&on) == nil { // also yes and no
			values[0] = strconv.FormatBool(on)
		}
	default:
		values = []string{p.text(flag.Name, n)}
	}
	return values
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
