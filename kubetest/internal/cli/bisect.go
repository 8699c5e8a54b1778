package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/bisect"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals"
)

type bisectFlags struct {
	good, bad string
	tries     int
}

func (a App) bisectCommand(argv []string) *cobra.Command {
	var own bisectFlags
	cmd := &cobra.Command{
		Use: "bisect --good=VERSION --bad=VERSION [FLAGS] [-- COMMAND ARG...]", Short: "Find the first Kubernetes release on which the tests fail",
		Long: "Bisect runs the job that the other flags describe, with --up and --down, on both ends and then on releases\n" +
			"between them. It skips a release whose cluster fails, and prints the first bad one alone on stdout.",
		Example: "  kubetest bisect --good=v1.31.4 --bad=v1.34.3 --suite=./test/e2e", DisableFlagsInUseLine: true,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}, // they are the job's
	}
	cmd.Flags().StringVar(&own.good, "good", "", "a `release` on which the tests pass")
	cmd.Flags().StringVar(&own.bad, "bad", "", "a later `release` on which they fail")
	cmd.Flags().IntVar(&own.tries, "tries", 1, "runs on each release; one failure makes it bad, which finds a fault that shows only at times")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var p problems
		own.good, own.bad = releaseOf("good", own.good, &p), releaseOf("bad", own.bad, &p)
		if checkRanges(cmd.Flags(), &p); len(p) == 0 && semver.Compare(own.good, own.bad) >= 0 {
			p.addf("--good=%s must be earlier than --bad=%s", own.good, own.bad)
		}
		if len(p) > 0 {
			return p.err()
		}
		return a.bisect(cmd.Context(), cmd.Root(), jobArgs(argv, cmd.LocalFlags()), own)
	}
	return cmd
}

func releaseOf(flag, value string, p *problems) string {
	version := "v" + strings.TrimPrefix(value, "v")
	if semver.Canonical(version) != version {
		p.addf("--%s=%s: want a release, such as v1.33.4", flag, value)
	}
	return version
}

// jobArgs returns the command line without the command and its own flags.
func jobArgs(argv []string, own *pflag.FlagSet) []string {
	rest := slices.Delete(slices.Clone(argv), slices.Index(argv[1:], "bisect")+1, slices.Index(argv[1:], "bisect")+2)
	for i := 1; i < len(rest) && rest[i] != "--"; i++ {
		name, _, attached := strings.Cut(rest[i], "=")
		if strings.HasPrefix(name, "--") && own.Lookup(name[2:]) != nil {
			words := 2
			if attached {
				words = 1
			}
			rest, i = slices.Delete(rest, i, min(i+words, len(rest))), i-1
		}
	}
	return rest
}

func (a App) bisect(ctx context.Context, root *cobra.Command, argv []string, own bisectFlags) error {
	request := func(version string) ([]lifecycle.Variant, *runFlags, error) {
		return a.request(ctx, root, argv, override{key: "extract", value: version}, override{key: "up", value: "true"}, override{key: "test", value: "true"}, override{key: "down", value: "true"}, override{key: "publish", value: ""})
	}
	variants, flags, err := request(own.good)
	if err != nil {
		return err
	}
	if flags.dryRun {
		return a.printPlans(variants, flags.output)
	}
	var releases []bisect.Release
	if err := a.standalone(ctx, func(ctx context.Context, _ runner.Terminal) error {
		between, err := variants[0].Environment.Fetcher.Between(ctx, own.good, own.bad)
		for _, available := range between {
			releases = append(releases, bisect.Release{Version: available.Version, Slow: available.NeedsBuild})
		}
		return err
	}); err != nil {
		return err
	}

	interrupts, stop := signals.Watch()
	defer stop()
	input := a.testInput(false)
	first, err := bisect.Search(own.good, own.bad, releases, func(version string) (bisect.Verdict, error) {
		for try := 1; try <= own.tries; try++ {
			variants, flags, err := request(version)
			if err != nil {
				return bisect.Skip, err
			}
			for i := range variants {
				variants[i].Job.Dump = filepath.Join(variants[i].Job.Dump, "bisect", version, strconv.Itoa(try))
			}
			giveInput(variants, input)
			fmt.Fprintf(a.Stderr, "bisect: trying %s\n", version)
			outcome, err := a.execute(ctx, variants, flags, interrupts)
			if verdict, err := judge(outcome, err); verdict != bisect.Good || err != nil {
				return a.told(version, verdict), err
			}
		}
		return a.told(version, bisect.Good), nil
	})
	if undecided, ok := errors.AsType[bisect.Undecided](err); ok {
		return events.Classify(events.Infrastructure, undecided)
	} else if _, wrong := errors.AsType[bisect.WrongEnd](err); wrong {
		return events.Classify(events.TestFailure, err)
	} else if err != nil {
		return err
	}
	_, err = io.WriteString(a.Stdout, first+"\n")
	return err
}

func (a App) told(version string, verdict bisect.Verdict) bisect.Verdict {
	fmt.Fprintf(a.Stderr, "bisect: %s is %s\n", version, verdict)
	return verdict
}

// judge tells a failed test from a failed cluster. Its error ends the search.
func judge(outcome lifecycle.Outcome, err error) (bisect.Verdict, error) {
	testTimedOut := slices.ContainsFunc(outcome.Specs, func(test events.Test) bool { return test.Status == events.Failed })
	switch class := events.Class(outcome.Verdict); {
	case err != nil:
		return bisect.Skip, err
	case outcome.ExitCode == 0:
		return bisect.Good, nil
	case outcome.ExitCode == events.TestFailure.ExitCode(0), class == events.TimedOut && testTimedOut:
		return bisect.Bad, nil
	case class == events.Infrastructure, class == events.TimedOut:
		return bisect.Skip, nil
	default:
		return bisect.Skip, exitCode(outcome.ExitCode)
	}
}
