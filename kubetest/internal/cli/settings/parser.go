package settings

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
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
		i := slices.IndexFunc(p.flags, func(flag *pflag.Flag) bool { return Key(flag.Name) == name || flag.Name == name })
		switch {
		case top && name == "version":
		case top && name == "profiles":
			for _, profile := range p.entries(e.value) {
				p.file.profiles[profile.key.Value] = p.settings(profile.value, false)
			}
		case name == StepsKey:
			settings = append(settings, Setting{Flag: name, Steps: p.steps(e.value), Origin: p.origin(e.key)})
		case i < 0:
			p.unknown(e.key, top)
		default:
			settings = append(settings, Setting{Flag: p.flags[i].Name, Values: p.values(p.flags[i], e.value), Origin: p.origin(e.key)})
		}
	}
	return settings
}

func (p *parser) unknown(key *yaml.Node, top bool) {
	if len(p.problems) >= mostProblems {
		return
	}
	names := []string{StepsKey}
	if top {
		names = append(names, "version", "profiles")
	}
	for _, flag := range p.flags {
		names = append(names, Key(flag.Name))
	}
	hint := suggest.Hint(strings.TrimLeft(key.Value, "-"), names)
	if hint == "" {
		hint = `; the keys are the names in "kubetest help flags"`
	}
	p.fail(key, "unknown key %.80q%s", key.Value, hint)
}

func (p *parser) values(flag *pflag.Flag, n *yaml.Node) (values []string) {
	switch {
	case flag.Name == "matrix" && n.Kind == yaml.MappingNode:
		values = p.axes("", n)
	case Keyed(flag.Name) && n.Kind == yaml.MappingNode:
		values = p.pairs(n)
	case flag.Name == "simulate" && !isNull(n):
		values = []string{p.simulation(n)}
	case n.Kind == yaml.SequenceNode && Repeatable(flag):
		// A pattern such as [Slow] reads as a list. It must not become the pattern Slow unnoticed.
		if bracketed := n.Style == yaml.FlowStyle && len(n.Content) == 1 && n.Content[0].Style == 0; bracketed && (flag.Name == "focus" || flag.Name == "skip") {
			p.fail(n, `%s: [%s] is a list in YAML; write '\[%[2]s\]' for the tag, or leave the brackets out`, flag.Name, n.Content[0].Value)
		}
		values = p.list(flag.Name, n)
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

// pairs returns a mapping as KEY=VALUE settings.
func (p *parser) pairs(n *yaml.Node) (pairs []string) {
	for _, e := range p.entries(n) {
		pairs = append(pairs, e.key.Value+"="+p.text(e.key.Value, e.value))
	}
	return pairs
}

// list returns the items of a sequence, or one value as a list of it alone.
func (p *parser) list(name string, n *yaml.Node) (items []string) {
	if n.Kind != yaml.SequenceNode {
		return []string{p.text(name, n)}
	}
	for _, item := range n.Content {
		items = append(items, p.text(name, p.resolve(item)))
	}
	return items
}

// axes returns a matrix as --matrix takes it. The keys under option and env get that word in front.
func (p *parser) axes(prefix string, n *yaml.Node) (axes []string) {
	for _, e := range p.entries(n) {
		if key := e.key.Value; prefix == "" && (key == "option" || key == "env") && e.value.Kind == yaml.MappingNode {
			axes = append(axes, p.axes(key+".", e.value)...)
			continue
		}
		var line strings.Builder
		_ = csv.NewWriter(&line).WriteAll([][]string{p.list(e.key.Value, e.value)}) // a Builder takes everything
		axes = append(axes, prefix+e.key.Value+"="+strings.TrimSuffix(line.String(), "\n"))
	}
	return axes
}

// simulation checks the rules where their lines are known, and returns them as --simulate takes them.
func (p *parser) simulation(n *yaml.Node) string {
	var rules deployers.Simulation
	var flow yaml.Node
	err := n.Decode(&rules)
	if err == nil {
		err = flow.Encode(rules)
	}
	if err != nil {
		p.fail(n, "%v", err)
		return ""
	}
	flow.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&flow) // a node that Encode made is valid
	return strings.TrimSpace(string(text))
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
