package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Annotations of a flag, for the help.
const (
	HeadingAnnotation = "heading"
	ArgAnnotation     = "arg"
)

// flagValue lets pflag fill a setting.
type flagValue struct {
	Entry
	alias bool
}

func (f flagValue) String() string { return strings.Join(f.Words(), ",") }

func (f flagValue) Set(text string) error {
	if f.alias && text == "" {
		return nil
	}
	return f.add(text, Place{Source: FromFlag})
}

// Type has pflag's names, by which cobra's completion knows what may be repeated.
func (f flagValue) Type() string {
	switch value, _, _ := f.parts(); value.(type) {
	case *bool:
		return "bool"
	case *int, *Parallelism:
		return "int"
	case *time.Duration:
		return "duration"
	case *List:
		return "stringSlice"
	}
	if f.repeatable() {
		return "stringArray"
	}
	return "string"
}

// Define adds flags that fill the document to set: those of a run, or else those of the named command.
func (d *Document) Define(set *pflag.FlagSet, command string) {
	set.SortFlags = false
	define := func(name, help string, value flagValue) *pflag.Flag {
		flag := &pflag.Flag{Name: name, Usage: help, Value: value, NoOptDefVal: value.Tag.Get("bare"), Hidden: true}
		if value.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		if !value.alias {
			flag.Shorthand, flag.DefValue, flag.Hidden = value.Tag.Get("short"), value.Tag.Get("default"), value.Heading == ""
			flag.Annotations = map[string][]string{HeadingAnnotation: {value.Heading}, ArgAnnotation: {value.Tag.Get("arg")}}
		}
		return flag
	}
	for _, e := range d.Entries() {
		if !e.Is(noFlag) && (command == "" || slices.Contains(strings.Fields(e.Tag.Get("also")), command)) {
			set.AddFlag(define(e.Flag, e.Tag.Get("help"), flagValue{Entry: e}))
		}
	}
	for _, alias := range d.syntax().Aliases {
		if e, _ := d.entry(alias.Flag); command == "" {
			set.AddFlag(define(alias.Name, "is --"+alias.Flag, flagValue{e, true}))
		}
	}
}

// CommandLine is what Parse finds beside the flags.
type CommandLine struct {
	// Words are neither flags nor their values. The words after -- are the document's Command.
	Words   []string
	Notices []string
}

// given is one flag of a command line.
type given struct {
	flag  *pflag.Flag
	value string
}

// Parse reads args into the flags of set, which Define has added to. Unlike pflag it goes on after a fault.
func (d *Document) Parse(set *pflag.FlagSet, args []string, problems *usage.Problems) (line CommandLine) {
	var all []given
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		if word == "--" {
			d.Command.Set(args, FromFlag)
			if len(args) == 0 || args[0] == "" {
				problems.Addf("no command follows --, so nothing would be tested; give one, or drop the --")
			}
			break
		}
		if len(word) < 2 || word[0] != '-' {
			line.Words = append(line.Words, word)
			continue
		}
		flag, value, hasValue := lookup(set, word)
		switch {
		case flag == nil:
			problems.Add(d.unknown(set, word))
			if !hasValue && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
				args = args[1:]
			}
			continue
		case hasValue:
		case flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		case len(args) == 0:
			problems.Addf("--%s has no value; give it one, or drop it", flag.Name)
			continue
		case swallows(set, flag, args[0]):
			next, _, _ := strings.Cut(args[0], "=")
			problems.Addf("--%s has no value before %s; give it one, or drop it", flag.Name, next)
			continue
		default:
			value, args = args[0], args[1:]
		}
		all, flag.Changed = append(all, given{flag, value}), true
		if err := flag.Value.Set(value); err != nil {
			if _, ours := flag.Value.(flagValue); !ours {
				err = fmt.Errorf("--%s=%s: %w", flag.Name, value, err)
			}
			problems.Add(err)
		}
	}
	line.Notices = d.checkRepeats(all, problems)
	return line
}

// lookup reads --name, --name=value, -n, -n=value or -nvalue.
func lookup(set *pflag.FlagSet, word string) (flag *pflag.Flag, value string, hasValue bool) {
	name, value, hasValue := strings.Cut(word, "=")
	if long, ok := strings.CutPrefix(name, "--"); ok {
		return set.Lookup(long), value, hasValue
	}
	switch flag = set.ShorthandLookup(word[1:2]); {
	case len(name) == 2:
		return flag, value, hasValue
	case flag != nil && flag.NoOptDefVal == "" && set.Lookup(name[1:]) == nil:
		return flag, word[2:], true
	default:
		return nil, value, hasValue
	}
}

// swallows reports whether a flag would take another for its value, as in
// "--dump $UNSET --test", which would pass without a test.
func swallows(set *pflag.FlagSet, flag *pflag.Flag, next string) bool {
	if value, ours := flag.Value.(flagValue); ours && value.Is(verbatim) {
		return false
	}
	name, _, _ := strings.Cut(next, "=")
	return next == "--" || strings.HasPrefix(name, "--") && set.Lookup(name[2:]) != nil
}

func (d *Document) unknown(set *pflag.FlagSet, word string) error {
	word, _, _ = strings.Cut(word, "=")
	long := "--" + strings.TrimLeft(word, "-")
	var names []string
	set.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return cmp.Or(d.Refuse(long), fmt.Errorf("unknown flag %s%s", word, suggest.Hint(long, names)))
}

// checkRepeats keeps a second value from replacing the first unnoticed. Where that
// would change what is tested, or on what, it is refused. Otherwise the last one counts.
func (d *Document) checkRepeats(all []given, problems *usage.Problems) (notices []string) {
	earlier := map[string]string{}
	for _, one := range all {
		setting, ours := one.flag.Value.(flagValue)
		if !ours || setting.repeatable() && !setting.keyed() {
			continue
		}
		spelled, value := "--"+setting.Flag, one.value
		if setting.keyed() {
			key, rest, _ := strings.Cut(value, "=")
			spelled, value = spelled+" "+key, rest
		}
		switch first := earlier[spelled]; {
		case first == "" || first == value:
		case setting.slot == &d.TestCmd:
			problems.Addf("--test-cmd is given twice, and takes one program; list several as steps in %s", FileName)
		case setting.Is(once) && (setting.keyed() || !d.syntax().Repeats):
			problems.Addf("%s is given twice, as %q and %q; drop one", spelled, first, value)
		default:
			notices = append(notices, spelled+" is given more than once, and the last value counts")
		}
		earlier[spelled] = value
	}
	return notices
}

// Spell returns the flags of those given settings that are wanted, with the paths inside the project relative.
func (d *Document) Spell(wanted func(Entry) bool) (flags []string) {
	for _, e := range d.Entries() {
		if !e.Place().Given() || e.Is(noFlag) || !wanted(e) {
			continue
		}
		value, _, _ := e.parts()
		spelled := words(value, Portable)
		if e.Is(verbatim) {
			spelled = e.Words()
		}
		for _, word := range spelled {
			if _, isSwitch := value.(*bool); word != "" && word == e.Tag.Get("bare") || isSwitch && word == "true" {
				flags = append(flags, "--"+e.Flag)
			} else {
				flags = append(flags, "--"+e.Flag+"="+word)
			}
		}
	}
	return flags
}
