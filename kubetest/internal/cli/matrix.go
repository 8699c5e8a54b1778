package cli

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cli/settings"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
)

const (
	mostVariants = 64
	// variantMemory is what a small cluster and its tests are taken to need.
	variantMemory = 2 << 30
)

// override is one value of a flag, an option or a variable, under the key that a matrix knows it by.
type override struct {
	key, value string
	label      string // stands for the value in the variant's name
}

// flag returns the flag and the value that the override comes to. A key that is
// no flag is a variable if it begins with "env." or is in capitals, and else an option.
func (o override) flag(set *pflag.FlagSet) (name, value string) {
	variable, isVariable := strings.CutPrefix(o.key, "env.")
	switch {
	case set.Lookup(o.key) != nil:
		return o.key, o.value
	case isVariable || o.key == strings.ToUpper(o.key):
		return "env", variable + "=" + o.value
	default:
		return "option", strings.TrimPrefix(o.key, "option.") + "=" + o.value
	}
}

func (o override) apply(set *pflag.FlagSet) error {
	name, value := o.flag(set)
	if list, ok := set.Lookup(name).Value.(pflag.SliceValue); ok && !settings.Keyed(name) {
		_ = list.Replace(nil)
	}
	return set.Set(name, value)
}

func variantName(values []override) string {
	var parts []string
	for _, o := range values {
		parts = append(parts, o.key+"="+o.label)
	}
	return strings.Join(parts, ",")
}

// outranks reports whether the flags that are set so far leave no room for a key of a matrix.
func (f *runFlags) outranks(setting string, overruled func(settings.Setting) bool) bool {
	axis, err := parseAxis(setting)
	if err != nil || f.set.Lookup("matrix") == nil {
		return false
	}
	name, value := axis[0].flag(f.set)
	if !settings.Keyed(name) {
		return f.set.Changed(name) || overruled(settings.Setting{Flag: name})
	}
	key, _, _ := strings.Cut(value, "=")
	set, _ := f.set.GetStringArray(name)
	return slices.ContainsFunc(set, func(entry string) bool { return strings.HasPrefix(entry, key+"=") })
}

// matrix returns the values of each variant. An empty --matrix drops the keys before it.
func (a App) matrix(f *runFlags, p *problems) (variants [][]override) {
	var axes [][]override
	for _, setting := range f.matrix {
		if setting == "" || setting == "none" {
			axes = nil
			continue
		}
		axis, err := parseAxis(setting)
		if p.add(err); err != nil {
			continue
		}
		key := axis[0].key
		axes = slices.DeleteFunc(axes, func(earlier []override) bool { return earlier[0].key == key })
		name, _ := axis[0].flag(f.set)
		switch {
		case slices.Contains([]string{"matrix", "matrix-parallel", "dump", "upload", "build", "output", "dry-run", "up", "down", "all", "cluster"}, name):
			p.addf("--matrix: all variants share --%s; give it once, outside the matrix", name)
		default:
			axes = append(axes, a.settled(axis, f, slices.Contains(f.file.axes, setting)))
		}
	}
	if len(axes) == 0 || f.down && !f.up && !f.tests() && !f.typed["matrix"] && (f.cluster == "" || f.typed["cluster"]) || f.all { // a bare --down finds the variants' clusters by itself
		return nil
	}
	if f.publish != "" || f.save != "" || f.stage != "" {
		p.addf("--publish, --save and --stage are about one version and one cluster; drop them, or the matrix")
	}
	variants = [][]override{nil}
	for _, axis := range axes {
		if len(variants)*len(axis) > mostVariants {
			p.addf("the matrix has over %d variants; divide it among several runs, and merge them with: kubetest report", mostVariants)
			return nil
		}
		var product [][]override
		for _, earlier := range variants {
			for _, value := range axis {
				product = append(product, append(slices.Clone(earlier), value))
			}
		}
		variants = product
	}
	return variants
}

// settled gives each value its label, and makes a path of the file's relative to the file. A label is the value
// as it was written, which is the same on every machine, unless that is a secret: then it is the value's number.
func (a App) settled(axis []override, f *runFlags, fromFile bool) []override {
	for i, o := range axis {
		name, setting := o.flag(f.set)
		axis[i].label = o.value
		if rundir.NewRedactor(a.Env, []string{"--" + name + "=" + setting}).String(o.value) != o.value {
			axis[i].label = fmt.Sprintf("secret-%d", i+1)
		}
		if fromFile {
			axis[i].value = strings.TrimPrefix(a.anchoredValue(name, setting, filepath.Dir(f.file.path)), strings.TrimSuffix(setting, o.value))
		}
	}
	return axis
}

func parseAxis(setting string) (axis []override, err error) {
	key, list, _ := strings.Cut(setting, "=")
	reader := csv.NewReader(strings.NewReader(list))
	reader.TrimLeadingSpace, reader.LazyQuotes = true, true
	values, err := reader.Read()
	if key = strings.TrimPrefix(strings.TrimSpace(key), "--"); err != nil || key == "" {
		return nil, fmt.Errorf(`--matrix %q: want KEY=A,B, with a value that has a comma in double quotes`, setting)
	}
	for _, value := range values {
		o := override{key: key, value: strings.TrimSpace(value)}
		if slices.Contains(axis, o) {
			return nil, fmt.Errorf("--matrix %s has the value %q twice; drop one, or use --repeat", key, value)
		}
		if o.value == "" && slices.Contains([]string{"extract", "deployment", "suite", "upgrade"}, key) {
			return nil, fmt.Errorf("--matrix %s has an empty value; drop the stray comma, or set the variable that stood there", key)
		}
		axis = append(axis, o)
	}
	return axis, nil
}

// matrixWidth returns how many variants the machine can run at once. They mostly wait, but for real nodes.
func matrixWidth(variants []lifecycle.Variant) int {
	width := 2 * runtime.GOMAXPROCS(0)
	if slices.ContainsFunc(variants, func(v lifecycle.Variant) bool { return v.Job.Clusters.Deployer.Name == "kind" }) {
		width /= 2
	}
	if free, known := freeMemory(); known {
		width = min(width, int(free/variantMemory))
	}
	return max(1, width/max(1, len(variants[0].Job.Clusters.Names)))
}

// freeMemory is what Linux says is available, within the limit of our container.
func freeMemory() (bytes int64, known bool) {
	info, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	if _, err := fmt.Sscan(rest, &bytes); err != nil {
		return 0, false
	}
	bytes <<= 10
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max")
	if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		bytes = min(bytes, limit)
	}
	return bytes, true
}
