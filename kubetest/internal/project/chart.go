package project

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// chart is a Chart.yaml.
type chart struct {
	Name, Type string
	AppVersion string `yaml:"appVersion"`
}

// inChart reports whether a directory above a path is a chart.
func (t *tree) inChart(file string) bool {
	return file != "." && (t.has(path.Join(path.Dir(file), "Chart.yaml")) || t.inChart(path.Dir(file)))
}

var (
	testHook = regexp.MustCompile(`helm\.sh/hook["']?:.*\btest`)
	// guard matches the condition at the start of a template, and valueName each value that it asks about.
	guard     = regexp.MustCompile(`\A(?:\s|#.*|(?s:\{\{-?\s*/\*.*?\}\}))*\{\{-?\s*if\s+([^}]*)`)
	valueName = regexp.MustCompile(`\.Values\.([\w.]+)`)
)

// readChart reads a chart as its default values have it, without rendering it.
func (t *tree) readChart(dir string) installation {
	about := decode[chart](t, path.Join(dir, "Chart.yaml"))
	name := strings.Trim(notAlphanumeric.ReplaceAllString(strings.ToLower(about.Name), "-"), "-")
	way := installation{dir: dir, release: cmp.Or(name, "test")}
	defaults := values{}
	document := decode[yaml.Node](t, path.Join(dir, "values.yaml"))
	for _, root := range document.Content {
		defaults.add("", root)
	}
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		if defaults.disabled(key) {
			continue
		}
		if image := defaults.image(key, about.AppVersion); image != "" {
			way.containers = append(way.containers, container{Image: image})
		}
		if strings.HasSuffix(key, ".type") {
			way.noteAddons("type: " + defaults[key])
		}
	}
	for _, file := range t.under(path.Join(dir, "templates")) {
		if text := t.text(file); isYAML(file) && !defaults.ruleOut(text) {
			way.noteAddons(text)
			way.hasChartTests = way.hasChartTests || testHook.MatchString(text)
		} else if testHook.MatchString(text) {
			way.testsAreOff = true
		}
	}
	return way
}

// values holds a chart's scalar values by their paths, such as .image.tag.
type values map[string]string

func (v values) add(key string, node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
		v[key] = node.Value
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		v.add(key+"."+node.Content[i].Value, node.Content[i+1])
	}
}

// disabled reports whether a value is in a part of the chart that is switched off.
func (v values) disabled(key string) bool {
	for at, c := range key {
		if c == '.' && (v[key[:at]+".enabled"] == "false" || v[key[:at]+".enable"] == "false") {
			return true
		}
	}
	return false
}

// ruleOut reports whether a template begins with a plain condition on a value that is false.
func (v values) ruleOut(template string) bool {
	m := guard.FindStringSubmatch(template)
	if m == nil || strings.Contains(m[1], "not ") || strings.Contains(m[1], "or ") {
		return false
	}
	return slices.ContainsFunc(valueName.FindAllStringSubmatch(m[1], -1), func(name []string) bool { return v["."+name[1]] == "false" })
}

// image returns the image that a value names in one of the usual ways, or "".
func (v values) image(key, appVersion string) string {
	if strings.HasSuffix(key, ".image") {
		return v[key]
	}
	parent, isRepository := strings.CutSuffix(key, ".repository")
	if !isRepository || v[key] == "" || !strings.Contains(strings.ToLower(parent), "image") {
		return ""
	}
	return path.Join(v[parent+".registry"], v[key]) + ":" + cmp.Or(v[parent+".tag"], appVersion, "latest")
}
