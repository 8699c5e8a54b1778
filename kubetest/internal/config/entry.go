package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Entry is a setting of one Document, with its declaration. These are the tags:
//
//	key       its name in the file, and that of its flag unless there is a flag tag; short is the flag's letter
//	help      what it does; arg stands for its value there, and heading begins a section
//	default   its value if nothing sets it; bare is the value of the flag alone, and min the least number
//	variable  a second variable that sets it, beside KUBETEST_NAME
//	path      when a value is a path, which then starts at the file: see isPath
//	for       its Scope
//	is        its Traits
//	also      the commands, beside a run, that have its flag
//	option    the deployer's option that it is short for; needs names the deployments that have that
type Entry struct {
	slot
	Tag       reflect.StructTag
	Key, Flag string
	// Heading is "" for the settings of a dialect, which the main help leaves out.
	Heading string
}

// Trait is a word of a setting's "is" tag.
type Trait string

const (
	// ImpliesTest marks a setting that only tests have a use for.
	ImpliesTest Trait = "test"
	// SuiteOnly marks one that would not reach a command.
	SuiteOnly Trait = "suite-only"
	// Filter marks one that selects tests by their names or labels.
	Filter Trait = "filter"
	// Shape marks one that says what the cluster is made of.
	Shape Trait = "shape"
	// NewCluster marks one that matters only to the command that makes the cluster.
	NewCluster Trait = "new-cluster"
	// NoRerun marks one that a rerun line leaves out.
	NoRerun Trait = "no-rerun"
	// UndoneInRerun marks one that such a line also sets to nothing, if it names the file.
	UndoneInRerun Trait = "undone"

	// once marks one that decides what is tested or where, so that a second value is refused.
	once Trait = "once"
	// shared marks one that a matrix cannot vary.
	shared Trait = "shared"
	// verbatim marks one that holds another program's arguments, which may look like ours.
	verbatim Trait = "verbatim"
	noFlag   Trait = "no-flag"
	noKey    Trait = "no-key"
	// noVariable keeps a kubetest that a test starts from taking its parent's cluster or phases.
	noVariable Trait = "no-variable"
)

// Entries returns the document's settings in the order of their declaration, and then its dialect's.
func (d *Document) Entries() []Entry {
	entries := entriesOf(reflect.ValueOf(d).Elem())
	if d.Dialect != nil {
		entries = append(entries, entriesOf(reflect.ValueOf(d.Dialect).Elem())...)
	}
	return entries
}

func entriesOf(declarations reflect.Value) (entries []Entry) {
	heading := ""
	for field, value := range declarations.Fields() {
		if !field.IsExported() {
			continue
		}
		if s, ok := value.Addr().Interface().(slot); ok {
			heading = cmp.Or(field.Tag.Get("heading"), heading)
			key := field.Tag.Get("key")
			entries = append(entries, Entry{s, field.Tag, key, cmp.Or(field.Tag.Get("flag"), key), heading})
		}
	}
	return entries
}

// Blank returns an empty patch to the document.
func (d *Document) Blank() *Document {
	if d.Dialect == nil {
		return &Document{}
	}
	return &Document{Dialect: reflect.New(reflect.TypeOf(d.Dialect).Elem()).Interface().(Dialect)}
}

func (d *Document) has(wanted func(Entry) bool) bool { return slices.ContainsFunc(d.Entries(), wanted) }

// entry returns the setting of a flag.
func (d *Document) entry(flag string) (Entry, bool) {
	for _, e := range d.Entries() {
		if e.Flag == flag && !e.Is(noFlag) {
			return e, true
		}
	}
	return Entry{}, false
}

// Is reports whether the setting has one of the traits.
func (e Entry) Is(traits ...Trait) bool {
	return slices.ContainsFunc(strings.Fields(e.Tag.Get("is")), func(word string) bool { return slices.Contains(traits, Trait(word)) })
}

// Place says where the setting was given.
func (e Entry) Place() Place {
	_, at, _ := e.parts()
	return *at
}

// Words returns the values of the flag that give the setting its value.
func (e Entry) Words() []string {
	value, _, _ := e.parts()
	return words(value, func(path string) string { return path })
}

// Clear sets the setting to nothing, or with Default unsets it.
func (e Entry) Clear(from Source) {
	value, at, fault := e.parts()
	reflect.ValueOf(value).Elem().SetZero()
	*at, *fault = Place{Source: from}, nil
}

// add reads one value of the setting's flag.
func (e Entry) add(text string, from Place) error {
	value, at, fault := e.parts()
	*at = from
	if isPath(e.Tag.Get("path"), text, from.Dir) {
		text = Under(from.Dir, text)
	}
	err := parse(value, text, from)
	least, _ := strconv.Atoi(e.Tag.Get("min"))
	if n, isNumber := value.(*int); isNumber && err == nil && *n < least {
		err = fmt.Errorf("want at least %d", least)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("--%s=%.200s: %w", e.Flag, text, err)
	if from.Origin != "" {
		err = fmt.Errorf("%s: %w", from.Origin, err)
	}
	*fault = cmp.Or(*fault, err)
	return err
}

// repeatable reports whether the flag's values add up.
func (e Entry) repeatable() bool {
	value, _, _ := e.parts()
	return reflect.TypeOf(value).Elem().Kind() == reflect.Slice
}

// keyed reports whether the flag takes KEY=VALUE, which a file writes as a mapping, and which patches add to.
func (e Entry) keyed() bool {
	switch value, _, _ := e.parts(); value.(type) {
	case *Pairs, *Images, *Matrix:
		return true
	}
	return false
}
