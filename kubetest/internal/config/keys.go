package config

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/suggest"
)

// patch fills d from the top of the file, or from a profile.
func (p *parser) patch(d *Document, n *yaml.Node, from Source) {
	top, items := from == FromFile, p.items(n)
	if i := slices.IndexFunc(items, func(one item) bool { return one.key.Value == "version" }); top && i >= 0 {
		if value := items[i].value; value.Value != strconv.Itoa(Version) {
			p.fail(value, "version is that of the file's format, and this kubetest reads %d, not %.20q; Kubernetes' version is extract",
				Version, value.Value)
			return
		}
	}
	settings := slices.DeleteFunc(d.Entries(), func(e Entry) bool { return e.Is(noKey) })
	for _, one := range items {
		name := one.key.Value
		i := slices.IndexFunc(settings, func(e Entry) bool { return e.Key == name || e.Flag == name })
		switch {
		case top && name == "version":
		case top && name == "profiles":
			p.profiles(one.value)
		case i < 0:
			p.unknown(one.key, settings, top)
		default:
			p.setting(settings[i], one.value, Place{from, p.origin(one.key), p.dir})
		}
	}
}

func (p *parser) profiles(n *yaml.Node) {
	const mostProfiles = 1000
	profiles := p.items(n)
	if len(profiles) > mostProfiles {
		p.fail(n, "there are over %d profiles; divide them among several files", mostProfiles)
		return
	}
	for _, profile := range profiles {
		patch := p.file.common.Blank()
		p.patch(patch, profile.value, FromProfile)
		p.file.profiles[profile.key.Value] = patch
	}
}

func (p *parser) unknown(key *yaml.Node, settings []Entry, top bool) {
	if len(p.problems) >= mostProblems {
		return
	}
	var names []string
	if top {
		names = append(names, "version", "profiles")
	}
	for _, e := range settings {
		names = append(names, e.Key)
	}
	hint := suggest.Hint(strings.TrimLeft(key.Value, "-"), names)
	if hint == "" {
		hint = `; the keys are the names in "kubetest help flags"`
	}
	p.fail(key, "unknown key %.80q%s", key.Value, hint)
}

// setting reads the shapes that only a file has. Any other value is read as its flag's would be.
func (p *parser) setting(e Entry, n *yaml.Node, at Place) {
	value, place, _ := e.parts()
	*place = at // an empty list overrides too
	mapping := n.Kind == yaml.MappingNode
	switch to := value.(type) {
	case *Steps:
		*to = p.steps(n)
		return
	case *deployers.Simulation:
		if !isNull(n) {
			if err := n.Decode(to); err != nil {
				p.fail(n, "%v", err)
			}
			return
		}
	case *Matrix:
		if mapping {
			p.axes(to, "", n, at)
			return
		}
	case *Images:
		if mapping {
			p.images(e, to, n, at)
			return
		}
	}
	for _, text := range p.texts(e, n) {
		_ = e.add(text, at) // Apply reports the fault
	}
}

func (p *parser) texts(e Entry, n *yaml.Node) []string {
	value, _, _ := e.parts()
	_, isSwitch := value.(*bool)
	var on bool
	switch {
	case (n.Kind == yaml.MappingNode || isNull(n)) && e.keyed(): // keys are merged, so a blank can only mean none
		return p.pairs(n)
	case n.Kind == yaml.SequenceNode && e.repeatable():
		// A pattern such as [Slow] reads as a list. It must not become the pattern Slow unnoticed.
		if e.Is(Filter) && n.Style == yaml.FlowStyle && len(n.Content) == 1 && n.Content[0].Style == 0 {
			p.fail(n, `%s: [%s] is a list in YAML; write '\[%[2]s\]' for the tag, or leave the brackets out`, e.Key, n.Content[0].Value)
		}
		return p.list(e.Key, n)
	case isSwitch && n.Kind == yaml.ScalarNode && !isNull(n) && n.Decode(&on) == nil: // also yes and no
		return []string{strconv.FormatBool(on)}
	default:
		return []string{p.text(e.Key, n)}
	}
}

// axes reads a matrix. The keys under option and env get that word in front.
func (p *parser) axes(to *Matrix, prefix string, n *yaml.Node, at Place) {
	for _, one := range p.items(n) {
		key := one.key.Value
		if prefix == "" && (key == "option" || key == "env") && one.value.Kind == yaml.MappingNode {
			p.axes(to, key+".", one.value, at)
		} else if err := to.addAxis(Axis{prefix + key, p.list(key, one.value), at}); err != nil {
			p.fail(one.key, "matrix: %v", err)
		}
	}
}
