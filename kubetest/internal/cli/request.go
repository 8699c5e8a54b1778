package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/dialect/kubetest1"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
)

// newDocument returns an empty patch in kubetest's own command line, which has the old kubetest's flags too.
func newDocument() *config.Document { return &config.Document{Dialect: &kubetest1.Flags{}} }

// withDocument gives a command the flags of the document that are meant for it, or all if name is "".
// It then calls run with the request that they make, and the words that are no flags.
func (a App) withDocument(cmd *cobra.Command, name string, argv []string, run func(*resolve.Request, []string) error) {
	typed := newDocument()
	typed.Define(cmd.Flags(), name)
	// Cobra would stop at the first fault. It needs its own parser only to complete a word.
	cmd.DisableFlagParsing = len(argv) < 2 || argv[1] != cobra.ShellCompRequestCmd && argv[1] != cobra.ShellCompNoDescRequestCmd
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := a.request(argv, typed)
		line := typed.Parse(cmd.Flags(), args, &request.Problems)
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		request.Notices = line.Notices
		if name != "" { // only a run has a command
			line.Words, typed.Command = append(line.Words, typed.Command.Value...), config.Setting[[]string]{}
		}
		return run(request, line.Words)
	}
}

// request returns the request of a command line whose patch is typed.
func (a App) request(argv []string, typed *config.Document) *resolve.Request {
	environment, err := a.Environment()
	request := &resolve.Request{Environment: environment, Args: argv, Typed: typed, Owners: a.Owners, Input: a.testInput}
	request.Problems.Add(err)
	return request
}
