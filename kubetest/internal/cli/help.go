package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
)

// morePrefix begins the headings of the flags that the main help leaves to "kubetest help flags".
const morePrefix = "More about "

const exitCodes = `Exit codes: 0 passed; 1 tests failed, or none ran; 2 wrong usage; 3 infrastructure failed;
4 something was left behind; 124 timed out; 128 + N after signal N.`

func (a App) addHelp(root *cobra.Command) {
	var names []string
	for _, definition := range a.Deployers {
		names = append(names, definition.Name)
	}
	root.Flags().Lookup("deployment").Usage = "the deployer: " + strings.Join(append(names, "or a plugin"), ", ")

	standard := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		switch w := cmd.OutOrStdout(); {
		case cmd == root:
			printMainHelp(w, root)
		case cmd.Name() == "flags":
			printFlags(w, root.Flags(), func(string) bool { return true })
		case cmd.Name() == "options":
			a.printOptions(w)
		case cmd.Name() == "old-flags":
			printOldFlags(w, root.Flags())
		case cmd.Name() == "reference":
			a.printReference(w, root.Flags())
		case cmd.Name() == "schema":
			_, _ = w.Write(newDocument().Schema())
		default:
			standard(cmd, args)
		}
	})
	root.AddCommand(
		&cobra.Command{Use: "flags", Short: "Every flag of a run"},
		&cobra.Command{Use: "options", Short: "The settings of --option"},
		&cobra.Command{Use: "old-flags", Short: "The flags of the old kubetest"},
		&cobra.Command{Use: "reference", Short: "All three, as Markdown"},
		&cobra.Command{Use: "schema", Short: "The JSON schema of " + config.FileName},
	)
}

func printMainHelp(w io.Writer, root *cobra.Command) {
	fmt.Fprintf(w, "%s\n\nUsage: %s\n\n%s\n", root.Short, root.Use, root.Example)
	printFlags(w, root.Flags(), func(heading string) bool { return !strings.HasPrefix(heading, morePrefix) })
	fmt.Fprintln(w, "\nCommands:")
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			fmt.Fprintf(w, "  %-12s%s\n", cmd.Name(), cmd.Short)
		}
	}
	fmt.Fprintf(w, "\n%s\nMore: kubetest help flags, options, schema, or a COMMAND.\n", exitCodes)
}

// printFlags prints the flags under each wanted heading, in the order of their definition.
func printFlags(w io.Writer, flags *pflag.FlagSet, wanted func(heading string) bool) {
	var headings []string
	flags.VisitAll(func(f *pflag.Flag) {
		heading := strings.Join(f.Annotations[config.HeadingAnnotation], "")
		if heading == "" || f.Hidden || !wanted(heading) {
			return
		}
		if !slices.Contains(headings, heading) {
			headings = append(headings, heading)
			fmt.Fprintf(w, "\n%s:\n", heading)
		}
		spelling, help := spell(f)
		fmt.Fprintf(w, "  %-26s %s\n", spelling, help)
	})
}

// spell returns a flag as it is typed, and its usage with its default.
func spell(f *pflag.Flag) (spelling, help string) {
	spelling, help = "--"+f.Name, f.Usage
	if f.Shorthand != "" {
		spelling = "-" + f.Shorthand + ", " + spelling
	}
	byType := map[string]string{"int": "N", "duration": "DURATION", "stringSlice": "LIST", "string": "STRING", "stringArray": "STRING"}
	value := cmp.Or(strings.Join(f.Annotations[config.ArgAnnotation], ""), byType[f.Value.Type()])
	if f.NoOptDefVal != "" && value != "" {
		spelling += "[=" + value + "]"
	} else if value != "" {
		spelling += "=" + value
	}
	if f.DefValue != "" && f.DefValue != "false" {
		help += " (default: " + f.DefValue + ")"
	}
	return spelling, help
}

func (a App) printOptions(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	section := func(heading, summary string, options []deployers.Option) {
		fmt.Fprintf(table, "%s: %s\n", heading, summary)
		for _, option := range options {
			fmt.Fprintf(table, "  %s=%s\t%s\n", option.Key, option.Default, option.Help)
		}
		fmt.Fprintln(table)
	}
	for _, definition := range a.Deployers {
		section("--deployment="+definition.Name, definition.Summary, definition.Options)
	}
	for _, addon := range a.Addons {
		section("--addons="+addon.Name, addon.Summary, addon.Options)
	}
	section("Timeouts", "how long a built-in spec waits; the deployer and the add-ons set the defaults", resolve.TimeoutOptions())
}

// commandGroup is a command that only holds others.
func commandGroup(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: noWords, RunE: func(cmd *cobra.Command, _ []string) error {
		cmd.SetOut(cmd.ErrOrStderr())
		_ = cmd.Help()
		return exitCode(events.Usage.ExitCode(0))
	}}
}
