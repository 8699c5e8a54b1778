package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/suggest"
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

// addNew adds those of the problems that p lacks, since variants and steps share many.
func (p *problems) addNew(more problems) {
	for _, err := range more {
		if !slices.ContainsFunc(*p, func(known error) bool { return known.Error() == err.Error() }) {
			p.add(err)
		}
	}
}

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

// strayWords refuses the words of a command that takes none.
func strayWords(cmd *cobra.Command, words []string, p *problems) {
	for _, word := range words {
		hint := commandHint(cmd, word)
		if hint == "" {
			hint = "; a command to run goes after --, a flag whose value is optional needs =, and a value with spaces needs quotes"
		}
		p.addf("unexpected word %q%s", word, hint)
	}
}

// unknownCommand refuses a first word that names none.
func unknownCommand(cmd *cobra.Command, word string) error {
	hint := cmp.Or(commandHint(cmd, word), fmt.Sprintf(`; "%s --help" lists the commands`, cmd.CommandPath()))
	return problems{fmt.Errorf("unknown command %q%s", word, hint)}.err()
}

func commandHint(cmd *cobra.Command, word string) string {
	if cmd.Flags().Lookup(word) != nil {
		return fmt.Sprintf("; did you mean --%s?", word)
	}
	var meant []string
	for _, sub := range cmd.Commands() {
		meant = append(meant, sub.Name())
	}
	return suggest.Hint(word, meant)
}

func noWords(cmd *cobra.Command, words []string) error {
	if len(words) > 0 && cmd.HasSubCommands() {
		return unknownCommand(cmd, words[0])
	}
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
