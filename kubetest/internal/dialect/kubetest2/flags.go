// Package kubetest2 is kubetest2's command line: DEPLOYER [FLAG...] [-- TESTER'S ARGUMENT...].
package kubetest2

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Dialect holds a command line for the document.
type Dialect struct {
	Line config.Setting[*line] `is:"no-flag no-key no-variable"`
}

type line struct {
	argv                       []string
	deployer, tester           string
	deployerArgs, testerArgs   []string
	build, up, down, noTestRow bool
	runDir, runID              string
	preTestCmd, postTestCmd    []string
	ginkgo                     ginkgoTester
	// idGiven says that the run id is not one that was made up for this command.
	idGiven bool
}

// Parse returns the patch that args stand for. They follow the program's name in argv.
// Its error is pflag.ErrHelp if they ask for help.
func Parse(argv, args []string, getenv func(string) string) (*config.Document, error) {
	if len(args) == 0 || args[0] == "-h" || args[0] == "--help" {
		return nil, pflag.ErrHelp
	}
	if strings.HasPrefix(args[0], "-") {
		return nil, usage.Errorf("name the deployer first, as in: kubetest2 kind --up --down")
	}
	l := &line{argv: argv, deployer: args[0]}
	d := &config.Document{Dialect: &Dialect{Line: config.Setting[*line]{Value: l, Place: config.Place{Source: config.FromFlag}}}}
	set := pflag.NewFlagSet("kubetest2", pflag.ContinueOnError)
	set.BoolVar(&l.build, "build", false, "")
	set.BoolVar(&l.up, "up", false, "")
	set.BoolVar(&l.down, "down", false, "")
	set.StringVar(&l.tester, "test", "", "")
	set.BoolVar(&l.noTestRow, "skip-test-junit-report", false, "")
	set.StringVar(&l.runID, "run-id", getenv("PROW_JOB_ID"), "")
	set.StringSliceVar(&l.preTestCmd, "pre-test-cmd", nil, "")
	set.StringSliceVar(&l.postTestCmd, "post-test-cmd", nil, "")
	artifacts := set.String("artifacts", getenv("ARTIFACTS"), "")
	runDir := set.String("rundir", cmp.Or(getenv("KUBETEST2_RUN_DIR"), "_rundir"), "")
	inArtifacts := set.Bool("rundir-in-artifacts", false, "")
	// These are kubetest's own. A rerun line has the last two.
	dryRun, focus, testArgs := set.Bool("dry-run", false, ""), set.String("focus", "", ""), set.String("test_args", "", "")

	words := args[1:]
	if i := slices.Index(words, "--"); i >= 0 {
		words, l.testerArgs = words[:i], words[i+1:]
	}
	if slices.Contains(words, "-h") || slices.Contains(words, "--help") {
		return nil, pflag.ErrHelp
	}
	var common []string
	common, l.deployerArgs = divide(set, words)
	if err := set.Parse(common); err != nil {
		return nil, usage.Errorf("%w", err)
	}
	dump := config.Absolute(cmp.Or(*artifacts, "_artifacts"))
	if *inArtifacts {
		*runDir = filepath.Join(dump, *runDir)
	}
	l.idGiven, l.runID = l.runID != "", cmp.Or(l.runID, uuid.NewString())
	l.runDir = filepath.Join(config.Absolute(*runDir), l.runID)

	d.Config.Set(config.NoFile, config.FromFlag)
	d.Deployment.Set(prefix+l.deployer, config.FromFlag)
	d.Dump.Set(dump, config.FromFlag)
	d.Up.Set(l.up, config.FromFlag)
	d.Test.Set(l.tester != "", config.FromFlag)
	d.Down.Set(l.down, config.FromFlag)
	d.Verbose.Set(true, config.Implied)
	d.UpTimeout.Set(24*time.Hour, config.Implied) // kubetest2 has no limit, and Up may include a build
	if *dryRun {
		d.DryRun.Set(true, config.FromFlag)
	}
	if l.tester == "ginkgo" {
		return d, l.ginkgo.parse(l.testerArgs, d, *focus, *testArgs)
	}
	return d, nil
}

// divide separates the flags of set, with their values, from all other words.
func divide(set *pflag.FlagSet, words []string) (known, others []string) {
	for i := 0; i < len(words); i++ {
		name, _, hasValue := strings.Cut(words[i], "=")
		switch flag := set.Lookup(strings.TrimPrefix(name, "--")); {
		case flag == nil || !strings.HasPrefix(name, "--"):
			others = append(others, words[i])
		case hasValue || flag.NoOptDefVal != "" || i+1 == len(words):
			known = append(known, words[i])
		default:
			known = append(known, words[i], words[i+1])
			i++
		}
	}
	return known, others
}

// deployerFlag returns the value of one of the deployer's flags, or "".
func (l *line) deployerFlag(name string) string {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	value := set.String(name, "", "")
	known, _ := divide(set, l.deployerArgs)
	_ = set.Parse(known) // the program reports a missing value
	return *value
}
