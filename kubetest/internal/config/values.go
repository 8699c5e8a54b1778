package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
)

// List is a repeatable setting whose values are also cut at commas.
type List []string

// Pair is one KEY=VALUE.
type Pair struct {
	Key, Value string
	Place
}

// Pairs hold one value for each key.
type Pairs []Pair

// Get returns the pair of a key, which is zero if there is none.
func (p Pairs) Get(key string) Pair {
	if i := slices.IndexFunc(p, func(pair Pair) bool { return pair.Key == key }); i >= 0 {
		return p[i]
	}
	return Pair{}
}

// Strings returns each pair as KEY=VALUE.
func (p Pairs) Strings() (all []string) {
	for _, pair := range p {
		all = append(all, pair.Key+"="+pair.Value)
	}
	return all
}

func (p Pairs) join(patch Pairs) Pairs {
	return joinByKey(p, patch, func(pair Pair) (string, Source) { return pair.Key, pair.Source })
}

// joinByKey returns the items in the order of their sources, and of each key only the last.
func joinByKey[S ~[]E, E any](items, patch S, describe func(E) (key string, from Source)) (joined S) {
	all := slices.Concat(items, patch)
	slices.SortStableFunc(all, func(a, b E) int {
		_, first := describe(a)
		_, second := describe(b)
		return int(first - second)
	})
	last := map[string]int{}
	for i, item := range all {
		key, _ := describe(item)
		last[key] = i
	}
	for i, item := range all {
		if key, _ := describe(item); last[key] == i {
			joined = append(joined, item)
		}
	}
	return joined
}

// Parallelism is a number of processes; 0 leaves the choice to the tester.
type Parallelism int

// BareParallelism is what asking for a parallel run without a number has always meant.
const BareParallelism = 25

// Output is the format of a result. As a pflag.Value it also serves the commands that have no document.
type Output struct{ JSON bool }

func (o *Output) Type() string { return "string" }

func (o *Output) String() string {
	if o.JSON {
		return "json"
	}
	return "text"
}

func (o *Output) Set(text string) error {
	o.JSON = text == "json"
	if !o.JSON && text != "text" {
		return errors.New("want text or json")
	}
	return nil
}

// parse reads text into the value that to points to, or adds it if that is a list.
func parse(to any, text string, at Place) (err error) {
	switch to := to.(type) {
	case *string:
		*to = text
	case *bool:
		if *to, err = strconv.ParseBool(text); err != nil {
			return errors.New("want true or false")
		}
	case *int:
		if *to, err = strconv.Atoi(text); err != nil {
			return errors.New("want a whole number")
		}
	case *time.Duration:
		if *to, err = time.ParseDuration(text); *to < 0 {
			return errors.New("a duration cannot be negative")
		}
	case *[]string:
		*to = append(*to, text)
	case *List:
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*to = append(*to, item)
			}
		}
	case *Pairs:
		key, value, paired := strings.Cut(text, "=")
		if !paired || key == "" {
			return errors.New("want KEY=VALUE")
		}
		*to = append(*to, Pair{key, value, at})
	case *Images:
		return to.add(text, at)
	case *Matrix:
		return to.add(text, at)
	case *Output:
		return to.Set(text)
	case *Parallelism:
		return to.set(text)
	case *deployers.Simulation:
		*to = deployers.Simulation{}
		return yaml.Unmarshal([]byte(text), to)
	default:
		return fmt.Errorf("no text stands for a %T", to)
	}
	return err
}

func (p *Parallelism) set(text string) error {
	n, err := strconv.Atoi(text)
	switch {
	case text == "":
		n = 0
	case text == "true":
		n = BareParallelism
	case err != nil || n < 1:
		return errors.New("want a whole number, at least 1")
	}
	*p = Parallelism(n)
	return nil
}

// words is the inverse of parse. It passes what may be a path through spellPath.
func words(of any, spellPath func(string) string) (all []string) {
	switch value := of.(type) {
	case *string:
		return []string{spellPath(*value)}
	case *bool:
		return []string{strconv.FormatBool(*value)}
	case *int:
		return []string{strconv.Itoa(*value)}
	case *Parallelism:
		if *value == 0 {
			return []string{""}
		}
		return []string{strconv.Itoa(int(*value))}
	case *[]string:
		for _, item := range *value {
			all = append(all, spellPath(item))
		}
	case *List:
		return []string{strings.Join(*value, ",")}
	case *Pairs:
		for _, pair := range *value {
			all = append(all, pair.Key+"="+pair.Value)
		}
	case *Images:
		return value.words(spellPath)
	case *deployers.Simulation:
		return []string{flow(*value)}
	case fmt.Stringer:
		return []string{value.String()}
	}
	return all
}

// flow returns a value as one line of YAML.
func flow[T any](value T) string {
	var node yaml.Node
	_ = node.Encode(value) // settings hold nothing that YAML cannot
	node.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&node)
	return strings.TrimSpace(string(text))
}
