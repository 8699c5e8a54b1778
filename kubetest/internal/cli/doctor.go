package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

const doctorTime = 2 * time.Minute

func (a App) doctorCommand() *cobra.Command {
	typed := newDocument()
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check that this machine can make clusters", Args: noWords,
		Long: "Doctor runs the checks that precede Up: for --deployment, or else for local and kind. It exits 3 if one fails.",
	}
	typed.Define(cmd.Flags(), "doctor")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var p usage.Problems
		m, err := a.Environment()
		p.Add(err)
		names := slices.DeleteFunc(m.DeployerNames(), func(name string) bool { return name != "local" && name != "kind" })
		if typed.Deployment.Value != "" {
			names = []string{typed.Deployment.Value}
		} else if len(typed.Options.Value) > 0 {
			p.Addf("--option needs --deployment")
		}
		if err := p.Err(); err != nil {
			return err
		}
		healthy := a.printChecks("kubetest", machineChecks(cmd.Context(), m))
		for _, name := range names {
			checks, err := preflight(cmd.Context(), m, name, typed.Options.Value)
			if err != nil {
				return err
			}
			healthy = a.printChecks("--deployment="+name, checks) && healthy
		}
		if !healthy {
			return exitCode(events.Infrastructure.ExitCode(0))
		}
		return nil
	}
	return cmd
}

func preflight(ctx context.Context, m cluster.Environment, name string, pairs config.Pairs) ([]deployers.Check, error) {
	deployer, err := m.Deployer(name)
	if err != nil {
		return nil, events.Classify(events.Usage, err)
	}
	var p usage.Problems
	ref := deployers.Ref{Deployment: name, Options: resolve.Options(m, deployer, pairs, &p).WithDefaults(deployer.Options)}
	preflighter, ok := deployers.As[deployers.Preflighter](deployer.New(m.SilentHost()), ref)
	if !ok || len(p) > 0 {
		return nil, p.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, doctorTime)
	defer cancel()
	return preflighter.Preflight(ctx, ref, deployers.Spec{Version: release.DefaultVersion, CacheDir: m.Fetcher.CacheDir}), nil
}

func machineChecks(ctx context.Context, m cluster.Environment) []deployers.Check {
	checks := []deployers.Check{
		writable("ledger", m.Ledger.Home, "KUBETEST_HOME"),
		writable("cache", m.Fetcher.CacheDir, "KUBETEST_CACHE"),
	}
	if due, err := lifecycle.Sweep(ctx, m, lifecycle.SweepRequest{DryRun: true}, runner.Terminal{}); err != nil {
		checks = append(checks, deployers.Check{Name: "clusters", Detail: "a record cannot be read", Remedy: err.Error()})
	} else if len(due) > 0 {
		checks = append(checks, deployers.Check{
			Name: "clusters", Detail: fmt.Sprintf("%d are expired or abandoned", len(due)), Remedy: "run: kubetest sweep",
		})
	}
	if _, err := exec.LookPath("go"); err != nil {
		checks = append(checks, deployers.Check{
			Name: "go", Detail: "not on PATH",
			Remedy: "install Go to test a Go package with --suite, or to build binaries from their module",
		})
	}
	return checks
}

func writable(name, dir, variable string) deployers.Check {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(dir, ".probe-*"); err == nil {
			_, err = probe.WriteString("probe")
			err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
		}
	}
	if err != nil {
		return deployers.Check{
			Name: name, Detail: err.Error(), Remedy: "set " + variable + " to a directory that you can write to", Failed: true,
		}
	}
	return deployers.Check{Name: name, Detail: dir}
}

func (a App) printChecks(subject string, checks []deployers.Check) (healthy bool) {
	stdout := a.redactor.Writer(a.Stdout)
	defer stdout.Close()
	healthy = !slices.ContainsFunc(checks, func(check deployers.Check) bool { return check.Failed })
	fmt.Fprintf(stdout, "%s: %s\n", subject, map[bool]string{true: "ready", false: "not ready"}[healthy])
	for _, check := range checks {
		mark := "ok"
		if check.Failed {
			mark = "FAIL"
		} else if check.Remedy != "" {
			mark = "warn"
		}
		fmt.Fprintf(stdout, "  %-4s  %s: %s\n", mark, check.Name, check.Detail)
		if check.Remedy != "" {
			fmt.Fprintf(stdout, "        %s\n", check.Remedy)
		}
	}
	return healthy
}
