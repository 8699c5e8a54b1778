package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
)

// problems gathers what is wrong with a request, so that the user sees it all at once.
type problems []error

func (p *problems) add(errs ...error) {
	for _, err := range errs {
		if several, ok := errors.AsType[problems](err); ok {
			p.add(several...)
		} else if err != nil {
			*p = append(*p, err)
		}
	}
}

func (p *problems) addf(format string, args ...any) { p.add(fmt.Errorf(format, args...)) }

// err returns the problems as one usage error, or nil.
func (p problems) err() error {
	if len(p) == 0 {
		return nil
	}
	return events.Classify(events.Usage, p)
}

func (p problems) Error() string {
	if len(p) == 1 {
		return p[0].Error()
	}
	text := fmt.Sprintf("%d problems:", len(p))
	for _, err := range p {
		text += "\n  - " + strings.ReplaceAll(err.Error(), "\n", "\n    ")
	}
	return text
}

// parseAll parses args as pflag does, but goes on after a fault. It returns the words that are no flags.
func parseAll(flags *pflag.FlagSet, args []string, p *problems) (words []string) {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return append(words, args[i+1:]...)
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
	return words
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
	for i := 0; i+1 < len(args); i++ {
		flag := lookup(args[i])
		if flag == nil || flag.NoOptDefVal != "" {
			continue
		}
		i++
		// Arguments for another program may well look like ours.
		if next, _, _ := strings.Cut(args[i], "="); lookup(next) != nil && !strings.HasSuffix(flag.Name, "args") {
			p.addf("--%s has no value before %s; give it one, or drop it", flag.Name, next)
		}
	}
}

// strayWords refuses the words of a command that takes none.
func strayWords(cmd *cobra.Command, words []string, p *problems) {
	var meant []string
	for _, sub := range cmd.Commands() {
		meant = append(meant, sub.Name())
	}
	for _, word := range words {
		hint := suggest.Hint(word, meant)
		if cmd.Flags().Lookup(word) != nil {
			hint = fmt.Sprintf("; did you mean --%s?", word)
		}
		if hint == "" {
			hint = "; a flag whose value is optional needs =, as in --ginkgo-parallel=4, and a value with spaces needs quotes"
		}
		p.addf("unexpected word %q%s", word, hint)
	}
}

func noWords(cmd *cobra.Command, words []string) error {
	var p problems
	strayWords(cmd, words, &p)
	return p.err()
}

// needWords accepts at least n words.
func needWords(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, words []string) error {
		if len(words) < n {
			return events.Classify(events.Usage, fmt.Errorf("usage: %s", cmd.UseLine()))
		}
		return nil
	}
}
