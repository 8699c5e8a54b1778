package tester

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

const (
	// apiServerVariable beats every other way of telling envtest which API server to run.
	apiServerVariable = "TEST_ASSET_KUBE_APISERVER"
	// apiServerScript runs an API server (2) with its output in a directory (1), unless the suite has asked for that.
	apiServerScript = `#!/bin/sh
if [ /dev/stderr -ef /dev/null ]; then exec >%s/output-$$ 2>&1; fi
exec %s "$@"
`
)

// runWithEnvtest runs a batch and, if it fails, keeps the output of the API servers that it started, which envtest discards.
func (r *round) runWithEnvtest(ctx context.Context, prog *program, batch driver.Batch) error {
	server := variables.Set(batch.Env).Get(apiServerVariable)
	if server == "" {
		return prog.Run(ctx, batch)
	}
	dir, err := os.MkdirTemp(r.plan.options.WorkDir, "envtest")
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer os.RemoveAll(dir)
	script := filepath.Join(dir, "kube-apiserver")
	if err := driver.WriteScript(script, fmt.Sprintf(apiServerScript, shellescape.Quote(dir), shellescape.Quote(server))); err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	batch.Environment = batch.With(apiServerVariable + "=" + script)
	problem := prog.Run(ctx, batch)
	if problem == nil && !batch.Recorder.(*recorder).troubled() {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if pid, isOutput := strings.CutPrefix(entry.Name(), "output-"); isOutput {
			name := fmt.Sprintf("envtest/%03d-kube-apiserver-%s", batch.Number, pid)
			r.report(events.Classify(events.Infrastructure, r.keepServerOutput(filepath.Join(dir, entry.Name()), name)))
		}
	}
	return problem
}

// keepServerOutput makes a log of an API server's output, and points to it if the server never listened.
func (r *round) keepServerOutput(path, name string) error {
	output, err := os.Open(path)
	if err != nil {
		return err
	}
	defer output.Close()
	log, kept, err := r.Dir.Log(name)
	if err != nil {
		return err
	}
	defer log.Close()
	last, listened := "", false
	for lines := bufio.NewScanner(io.TeeReader(output, log)); !listened && lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			last, listened = line, strings.Contains(line, "Serving securely on")
		}
	}
	if !listened {
		r.noticef("envtest's API server did not start; its output is in %s, and ends: %s", kept, driver.Beginning(last))
	}
	_, err = io.Copy(log, output)
	return err
}
