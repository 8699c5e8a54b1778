package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// strayWords refuses the words of a command that takes none.
func strayWords(cmd *cobra.Command, words []string, p *usage.Problems) {
	for _, word := range words {
		hint := commandHint(cmd, word)
		if hint == "" {
			hint = "; a command to run goes after --, a flag whose value is optional needs =, and a value with spaces needs quotes"
		}
		p.Addf("unexpected word %q%s", word, hint)
	}
}

// unknownCommand refuses a first word that names none.
func unknownCommand(cmd *cobra.Command, word string) error {
	hint := cmp.Or(commandHint(cmd, word), fmt.Sprintf(`; "%s --help" lists the commands`, cmd.CommandPath()))
	return usage.Errorf("unknown command %q%s", word, hint)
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
	var p usage.Problems
	strayWords(cmd, words, &p)
	return p.Err()
}

// needWords accepts at least n words.
func needWords(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, words []string) error {
		if len(words) < n {
			return usage.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// flagError adds a hint to the first fault in the flags of a command that has no document.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return events.Classify(events.Usage, err)
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	name := "--" + cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	return usage.Errorf("unknown flag %s%s", name, suggest.Hint(name, names))
}

func outputFlag(cmd *cobra.Command) *config.Output {
	var output config.Output
	cmd.Flags().VarPF(&output, "output", "o", "json prints the result on stdout").DefValue = ""
	return &output
}
