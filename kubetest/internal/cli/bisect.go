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
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals"
)

type bisectFlags struct {
	good, bad string
	tries     int
}

func (a App) bisectCommand(argv []string) *cobra.Command {
	var own bisectFlags
	cmd := &cobra.Command{
		Use:   "bisect --good=VERSION --bad=VERSION [FLAGS] [-- COMMAND ARG...]",
		Short: "Find the first Kubernetes release on which the tests fail",
		Long: "Bisect runs the job that the other flags describe, with --up and --down, on both ends and then on releases\n" +
			"between them. It skips a release whose cluster fails, and prints the first bad one alone on stdout.",
		Example: "  kubetest bisect --good=v1.31.4 --bad=v1.34.3 --suite=./test/e2e", DisableFlagsInUseLine: true,
	}
	cmd.Flags().StringVar(&own.good, "good", "", "a `release` on which the tests pass")
	cmd.Flags().StringVar(&own.bad, "bad", "", "a later `release` on which they fail")
	cmd.Flags().IntVar(&own.tries, "tries", 1,
		"runs on each release; one failure makes it bad, which finds a fault that shows only at times")
	a.withDocument(cmd, "", argv, func(request *resolve.Request, words []string) error {
		var p usage.Problems
		own.good, own.bad = releaseOf("good", own.good, &p), releaseOf("bad", own.bad, &p)
		if len(p) == 0 && semver.Compare(own.good, own.bad) >= 0 {
			p.Addf("--good=%s must be earlier than --bad=%s", own.good, own.bad)
		}
		if own.tries < 1 {
			p.Addf("--tries=%d: want at least 1", own.tries)
		}
		if len(p) > 0 {
			return p.Err()
		}
		strayWords(cmd, words, &request.Problems)
		return a.bisect(cmd.Context(), request, own)
	})
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { // the job's flags are in the main help
		flag.Hidden = flag.Annotations != nil || flag.Hidden
	})
	return cmd
}

func releaseOf(flag, value string, p *usage.Problems) string {
	version := "v" + strings.TrimPrefix(value, "v")
	if semver.Canonical(version) != version {
		p.Addf("--%s=%s: want a release, such as v1.33.4", flag, value)
	}
	return version
}

// onRelease returns the patch that makes a job a whole run on one release, with its reports in dump if that is set.
func onRelease(version, dump string) *config.Document {
	const from = config.FromVariant
	patch := newDocument()
	patch.Extract.Set([]string{version}, from)
	patch.Up.Set(true, from)
	patch.Test.Set(true, from)
	patch.Down.Set(true, from)
	patch.Publish.Set("", from)
	if dump != "" {
		patch.Dump.Set(dump, from)
	}
	return patch
}

func (a App) bisect(ctx context.Context, request *resolve.Request, own bisectFlags) error {
	input := a.testInput(false)
	request.Input = func(bool) func() io.Reader { return input }
	variants, d, err := request.Jobs(ctx, onRelease(own.good, ""))
	if err != nil {
		return err
	}
	if d.DryRun.Value {
		return a.printPlans(variants, d.Output.Value)
	}
	dump := variants[0].Job.Dump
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
	first, err := bisect.Search(own.good, own.bad, releases, func(version string) (bisect.Verdict, error) {
		for try := 1; try <= own.tries; try++ {
			variants, d, err := request.Jobs(ctx, onRelease(version, filepath.Join(dump, "bisect", version, strconv.Itoa(try))))
			if err != nil {
				return bisect.Skip, err
			}
			fmt.Fprintf(a.Stderr, "bisect: trying %s\n", version)
			outcome, err := a.execute(ctx, variants, d, interrupts)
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
