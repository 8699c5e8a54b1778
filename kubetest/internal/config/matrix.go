package config

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

const mostVariants = 64

var errTooManyVariants = fmt.Errorf(
	"the matrix has over %d variants; divide it among several runs, and merge them with: kubetest report", mostVariants)

// Matrix holds the keys that a job is run for. An axis without a key drops those before it.
type Matrix []Axis

// Axis is a key and its values. A key that is no flag is a variable if it
// begins with "env." or is in capitals, and else an option.
type Axis struct {
	Key    string
	Values []string
	Place
}

func (m *Matrix) add(text string, at Place) error {
	if text == "" || text == "none" {
		*m = append(*m, Axis{Place: at})
		return nil
	}
	key, list, _ := strings.Cut(text, "=")
	reader := csv.NewReader(strings.NewReader(list))
	reader.TrimLeadingSpace, reader.LazyQuotes = true, true
	values, err := reader.Read()
	if err != nil {
		return errors.New("want KEY=A,B, with a value that has a comma in double quotes")
	}
	return m.addAxis(Axis{key, values, at})
}

func (m *Matrix) addAxis(axis Axis) error {
	axis.Key = strings.TrimPrefix(strings.TrimSpace(axis.Key), "--")
	switch {
	case axis.Key == "" || len(axis.Values) == 0:
		return errors.New("want KEY=A,B")
	case len(axis.Values) > mostVariants:
		return errTooManyVariants
	}
	for i, value := range axis.Values {
		value = strings.TrimSpace(value)
		if slices.Contains(axis.Values[:i], value) {
			return fmt.Errorf("%s has the value %q twice; drop one, or use --repeat", axis.Key, value)
		}
		if value == "" && slices.Contains([]string{"extract", "deployment", "suite", "upgrade"}, axis.Key) {
			return fmt.Errorf("%s has an empty value; drop the stray comma, or set the variable that stood there", axis.Key)
		}
		axis.Values[i] = value
	}
	*m = append(*m, axis)
	return nil
}

func (m Matrix) join(patch Matrix) Matrix {
	return joinByKey(m, patch, func(axis Axis) (string, Source) { return axis.Key, axis.Source })
}

// target returns the setting of d that an axis varies, and what precedes each of its values there.
func (d *Document) target(axis Axis) (setting Entry, prefix string) {
	if e, isFlag := d.entry(axis.Key); isFlag {
		return e, ""
	}
	if i := slices.IndexFunc(d.syntax().Aliases, func(alias Alias) bool { return alias.Name == axis.Key }); i >= 0 {
		setting, _ = d.entry(d.syntax().Aliases[i].Flag)
		return setting, ""
	}
	flag, key := "option", strings.TrimPrefix(axis.Key, "option.")
	if name, isVariable := strings.CutPrefix(axis.Key, "env."); isVariable || name == strings.ToUpper(name) {
		flag, key = "env", name
	}
	setting, _ = d.entry(flag)
	return setting, key + "="
}

// rival returns the source of the value that an axis would replace.
func (d *Document) rival(axis Axis) Source {
	setting, prefix := d.target(axis)
	key, _, _ := strings.Cut(prefix+axis.Values[0], "=")
	switch value, _, _ := setting.parts(); value := value.(type) {
	case *Pairs:
		return value.Get(key).Source
	case *Images:
		return value.source(key)
	default:
		return setting.Place().Source
	}
}

// axes returns those of the matrix that nothing outranks.
func (d *Document) axes(problems *usage.Problems) (axes []Axis) {
	excluded := d.excluded()
	for _, axis := range d.Matrix.Value {
		if axis.Key == "" {
			axes = nil
			continue
		}
		setting, _ := d.target(axis)
		switch rival := d.rival(axis); {
		case rival > axis.Source, axis.Source < FromFlag && excluded(setting):
		case rival == FromFlag:
			problems.Addf("--matrix %s sets what another flag does too; drop one", axis.Key)
		case setting.Is(shared):
			problems.Addf("--matrix: all variants share --%s; give it once, outside the matrix", setting.Flag)
		default:
			axes = append(axes, axis)
		}
	}
	return axes
}

// Variants returns a patch for each variant of the document's matrix, or none. A variant's name has each value
// as it was written, which is the same on every machine; or its number, if isSecret says so of its flag.
func (d *Document) Variants(isSecret func(flag, value string) bool, problems *usage.Problems) []*Document {
	axes := d.axes(problems)
	// A bare --down finds the variants' clusters by itself.
	bareDown := d.Down.Value && !d.Up.Value && !d.Tests() && !d.ImpliesTest() && !d.Matrix.Typed()
	if len(axes) == 0 || bareDown && (d.Cluster.Value == "" || d.Cluster.Typed()) || d.All.Value {
		return nil
	}
	if cmp.Or(d.Publish.Value, d.Save.Value, d.Stage.Value) != "" {
		problems.Addf("--publish, --save and --stage are about one version and one cluster; drop them, or the matrix")
	}
	count := 1
	for _, axis := range axes {
		if count *= len(axis.Values); count > mostVariants {
			problems.Add(errTooManyVariants)
			return nil
		}
	}
	var patches []*Document
	for number := range count {
		patch, period := d.Blank(), count
		var labels []string
		for _, axis := range axes {
			period /= len(axis.Values)
			i := number / period % len(axis.Values)
			setting, prefix := patch.target(axis)
			label := axis.Values[i]
			problems.Add(setting.add(prefix+label, Place{FromVariant, axis.Origin, axis.Dir}))
			if isSecret("--"+setting.Flag+"="+prefix+label, label) {
				label = fmt.Sprintf("secret-%d", i+1)
			}
			labels = append(labels, axis.Key+"="+label)
		}
		patch.Variant.Set(strings.Join(labels, ","), FromVariant)
		if d.Cluster.Value != "" && count > 1 {
			patch.Cluster.Set(fmt.Sprintf("%s-%d", d.Cluster.Value, number+1), d.Cluster.Source)
		}
		patches = append(patches, patch)
	}
	return patches
}
