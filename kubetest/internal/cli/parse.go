package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/cli/settings"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
)

// parseRun returns the flags of a run as args type them, and adds all their faults to p.
func parseRun(root *cobra.Command, args []string, p *problems) *runFlags {
	f := newRunFlags()
	var words []string
	if f.set.Parse(args) != nil { // that stopped at the first fault, so start afresh to find the others
		f = newRunFlags()
		words, f.command = parseAll(f.set, args, p)
	} else if words = f.set.Args(); f.set.ArgsLenAtDash() >= 0 {
		words, f.command = words[:f.set.ArgsLenAtDash()], words[f.set.ArgsLenAtDash():]
	}
	strayWords(root, words, p)
	swallowedFlags(f.set, args, p)
	f.checkRepeats(args, p)
	if f.command != nil && (len(f.command) == 0 || f.command[0] == "") {
		p.addf("no command follows --, so nothing would be tested; give one, or drop the --")
	}
	return f
}

// checkRepeats keeps a second value from replacing the first unnoticed. Where that
// would change what is tested, or on what, it is refused. Otherwise the last one counts.
func (f *runFlags) checkRepeats(args []string, p *problems) {
	decisive := []string{"deployment", "cluster", "kubeconfig", "config", "profile", "label-filter", "specs-file", "rerun-failed", "shard", "upgrade"}
	earlier := map[string]string{}
	_ = newRunFlags().set.ParseAll(args, func(flag *pflag.Flag, value string) error {
		name := legacy.Target(flag)
		spelled := "--" + name
		if key, rest, _ := strings.Cut(value, "="); settings.Keyed(name) {
			spelled, value = spelled+" "+key, rest
		} else if settings.Repeatable(f.set.Lookup(name)) {
			return nil
		}
		switch first := earlier[spelled]; {
		case first == "" || first == value:
		case name == "test-cmd":
			p.addf("--test-cmd is given twice, and takes one program; list several as steps in %s", configFile)
		case name == "matrix" || name == "image" || slices.Contains(decisive, name) && f.old.Provider == "":
			p.addf("%s is given twice, as %q and %q; drop one", spelled, first, value)
		default:
			f.notices = append(f.notices, fmt.Sprintf("%s is given more than once, and the last value counts", spelled))
		}
		earlier[spelled] = value
		return nil
	}) // parseRun has its faults
}

// parseAll parses args as pflag does, but goes on after a fault. It returns the words that are no flags, and those after --.
func parseAll(flags *pflag.FlagSet, args []string, p *problems) (words, command []string) {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return words, args[i+1:]
		}
		if len(arg) < 2 || arg[0] != '-' {
			words = append(words, arg)
			continue
		}
		typed, _, hasValue := strings.Cut(arg, "=")
		name := strings.TrimLeft(typed, "-")
		flag := flags.Lookup(name)
		if !strings.HasPrefix(arg, "--") {
			flag = nil
			if len(name) == 1 {
				flag = flags.ShorthandLookup(name)
			}
		}
		chunk := args[i : i+1]
		if !hasValue && i+1 < len(args) && (flag != nil && flag.NoOptDefVal == "" || flag == nil && !strings.HasPrefix(args[i+1], "-")) {
			chunk = args[i : i+2]
			i++
		}
		if refusal := legacy.Refuse(name); flag == nil && refusal != nil {
			p.add(refusal)
		} else if flag == nil {
			p.addf("unknown flag %s%s", typed, suggest.Hint("--"+name, names))
		} else {
			p.add(flags.Parse(chunk))
		}
	}
	return words, nil
}

// swallowedFlags refuses a flag that was taken for the value of the one before it,
// as in "--dump $UNSET --test", which would pass without a test.
func swallowedFlags(flags *pflag.FlagSet, args []string, p *problems) {
	lookup := func(word string) *pflag.Flag {
		if name, long := strings.CutPrefix(word, "--"); long {
			return flags.Lookup(name)
		}
		return nil
	}
	for i := 0; i+1 < len(args) && args[i] != "--"; i++ {
		flag := lookup(args[i])
		if flag == nil || flag.NoOptDefVal != "" {
			continue
		}
		i++
		// Arguments for another program may well look like ours.
		if next, _, _ := strings.Cut(args[i], "="); (next == "--" || lookup(next) != nil) && !strings.HasSuffix(flag.Name, "args") {
			p.addf("--%s has no value before %s; give it one, or drop it", flag.Name, next)
		}
	}
}
