package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// bareImage serves every version of the node suite, which takes only the runtime from its node.
	bareImage = "kindest/node:v1.34.3"
	// suiteDir, in the node, is where the scripts bare.sh and suite.sh keep the suite's files.
	suiteDir = "/var/lib/kubetest/suite"
)

func (d deployer) prepareBareNode(ctx context.Context, ref deployers.Ref) error {
	engine, nodes, err := d.runningNodes(ctx, ref)
	if err != nil {
		return err
	}
	return proc.Run(ctx, d.onNode(engine, nodes[0].Name, "bare.sh"))
}

func (d deployer) TestNode(ctx context.Context, ref deployers.Ref, test deployers.NodeTest) error {
	engine, nodes, err := d.runningNodes(ctx, ref)
	if err != nil {
		return err
	}
	node := nodes[0].Name
	programs := map[string]string{"e2e_node.test": test.Suite, "kubelet": test.Kubelet}
	if test.Procs > 1 {
		programs["ginkgo"] = test.Ginkgo
	}
	for name, file := range programs {
		if err := copyProgram(ctx, engine, node, file, path.Join(suiteDir, name)); err != nil {
			return fmt.Errorf("copy %s into %s: %w", name, node, err)
		}
	}
	// The suite does this check too, but then reports only an exit status.
	validate := []string{path.Join(suiteDir, "e2e_node.test"), "--system-validate-mode"}
	check := engine.Exec(node, slices.Concat(validate, suiteArgs(ref, test))...)
	check.Name = "the node suite's system check on " + node
	if err := proc.Run(ctx, check); err != nil {
		return err
	}

	command := d.onNode(engine, node, "suite.sh", suiteCommand(ref, test)...)
	command.Name, command.Output = "the suite", test.Output
	err = runUntilStdinEnds(ctx, command)
	if failure := fetchResults(ctx, engine, node, ref, test); failure != nil {
		d.host.Log.Warn("some files of the node suite are missing: " + failure.Error())
	}
	return err
}

// copyProgram does nothing if the node has this very file from an earlier start.
func copyProgram(ctx context.Context, engine kindnode.Engine, node, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stamp := fmt.Sprint(from, info.Size(), info.ModTime().UnixNano())
	if has, _ := proc.Text(ctx, engine.Exec(node, "cat", to+".stamp")); has == stamp {
		return nil
	}
	command := engine.Exec(node, "sh", "-ec", `rm -f "$1" "$1.stamp"; cat >"$1"; chmod +x "$1"; echo "$2" >"$1.stamp"`, "sh", to, stamp)
	command.Stdin = file
	return proc.Run(ctx, command)
}

func suiteCommand(ref deployers.Ref, test deployers.NodeTest) []string {
	command, prefix := []string{"./e2e_node.test"}, "--ginkgo."
	if test.Procs > 1 {
		command, prefix = []string{"./ginkgo", "run", fmt.Sprintf("--procs=%d", test.Procs)}, "--"
	}
	for _, setting := range test.Settings {
		command = append(command, prefix+setting)
	}
	if test.Procs > 1 {
		command = append(command, "./e2e_node.test", "--")
	}
	return slices.Concat(command, []string{"--ginkgo.json-report=" + suiteDir + "/report.json"}, suiteArgs(ref, test))
}

// suiteArgs ends with the user's own, which so have the last word.
func suiteArgs(ref deployers.Ref, test deployers.NodeTest) []string {
	args := []string{
		"--k8s-bin-dir=" + suiteDir, "--kubelet-config-file=" + suiteDir + "/kubelet.yaml", "--report-dir=" + suiteDir + "/logs",
		"--container-runtime-endpoint=unix:///run/containerd/containerd.sock",
		"--container-runtime-process-name=containerd", "--container-runtime-pid-file=",
		"--kubelet-flags=--runtime-cgroups=/system.slice/containerd.service",
		"--prepull-images=false", // or it would fetch the gigabytes that its slow specs use
	}
	if gates := ref.Options[optionFeatureGates]; gates != "" {
		args = append(args, "--feature-gates="+gates, "--service-feature-gates="+gates)
	}
	if apis := ref.Options[optionRuntimeConfig]; apis != "" {
		args = append(args, "--runtime-config="+apis)
	}
	return append(args, test.Args...)
}

// runUntilStdinEnds is proc.Run for a command in a node, where no signal of ours arrives.
// The end of its stdin stands for SIGINT, so it is interrupted even if we are killed.
func runUntilStdinEnds(ctx context.Context, command proc.Command) error {
	stdin, interrupt, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	defer interrupt.Close()
	command.Stdin = stdin

	scope := proc.ScopeOf(ctx)
	running, abandon := context.WithCancel(proc.WithScope(context.WithoutCancel(ctx), proc.Scope{Tag: scope.Tag}))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		interrupt.Close()
		select {
		case <-running.Done():
		case <-scope.Kill:
		case <-time.After(scope.Grace):
		}
		abandon()
	})()
	err = proc.Run(running, command)
	if ctx.Err() != nil {
		return &proc.Error{Name: command.Name, Cause: context.Cause(ctx)}
	}
	return err
}

// fetchResults copies the report, if there is one, and the logs of the suite's servers.
func fetchResults(ctx context.Context, engine kindnode.Engine, node string, ref deployers.Ref, test deployers.NodeTest) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ref.Options.Duration(optionLogTime))
	defer cancel()
	report, err := os.Create(test.Report)
	if err != nil {
		return err
	}
	command := engine.Exec(node, "cat", suiteDir+"/report.json")
	command.Stdout, command.Output = report, io.Discard
	if errors.Join(proc.Run(ctx, command), report.Close()) != nil {
		_ = os.Remove(test.Report) // the caller says that the suite left no report
	}
	size, err := parseSize(ref.Options[optionLogSize])
	if err != nil {
		return err
	}
	const pack = `cd "$1/logs" && find . -name '*.log' -size +0 -print0 | tar --null --files-from=- -cf -`
	return source{archive: true, command: engine.Exec(node, "sh", "-c", pack, "sh", suiteDir)}.collect(ctx, test.LogDir, size)
}
