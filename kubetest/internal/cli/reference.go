package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/dialect/kubetest1"
)

// printOldFlags prints the flags that only the old kubetest's command lines need.
func printOldFlags(w io.Writer, flags *pflag.FlagSet) {
	fmt.Fprintln(w, "Still working:")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			spelling, help := spell(f)
			fmt.Fprintf(w, "  %-37s %s\n", spelling, help)
		}
	})
	fmt.Fprintln(w, "\nRefused:")
	for _, refused := range kubetest1.Refusals() {
		fmt.Fprintf(w, "  %s\n      %s\n", refused, refused.Why)
	}
}

// printReference prints the manual's page of flags and options.
func (a App) printReference(w io.Writer, flags *pflag.FlagSet) {
	section := func(heading, topic string, body func(io.Writer)) {
		var text strings.Builder
		body(&text)
		fmt.Fprintf(w, "\n## %s\n\nAlso shown by `kubetest help %s`.\n\n```text\n", heading, topic)
		for line := range strings.Lines(strings.TrimSpace(text.String())) {
			fmt.Fprintln(w, strings.TrimRight(line, " \n"))
		}
		fmt.Fprintln(w, "```")
	}
	fmt.Fprint(w, "# Flags and options\n\n"+
		"`make fix` generates this page from the code. A [variable or a file](config.md) can stand in for a flag.\n")
	section("Flags of a run", "flags", func(w io.Writer) { printFlags(w, flags, func(string) bool { return true }) })
	section("Options", "options", a.printOptions)
	section("Flags of the old kubetest", "old-flags", func(w io.Writer) { printOldFlags(w, flags) })
}
