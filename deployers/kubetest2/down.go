package kubetest2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/signals/proc"
)

func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	dir := stateOf(ref)
	begun, err := load[start](dir, startFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	err = d.release(ctx, ref)
	if err == nil && has(ref, "down") {
		err = d.remove(ctx, ref, begun)
	}
	// The programs collect their logs in Down, and so after our dump.
	if logs, _ := load[dump](dir, dumpFile); logs.Dir != "" && logs.Run == proc.ScopeOf(ctx).Tag {
		if err := dir.copyArtifacts(logs.Dir); err != nil {
			d.host.Log.Warn(fmt.Sprintf("some logs of %s are lost: %v", ref.Deployment, err))
		}
	}
	if begun.Home.UpEnded || !dir.has(kubeconfigFile) {
		err = errors.Join(err, begun.Home.restore(ref))
	}
	return err
}

// release lets the program go on to its Down, and waits for its end.
func (d deployer) release(ctx context.Context, ref deployers.Ref) error {
	dir := stateOf(ref)
	var printed int64
	if log, err := os.Stat(dir.path(logFile)); err == nil {
		printed = log.Size()
	}
	if err := os.RemoveAll(dir.path(holdFile)); err != nil {
		return err
	}
	err := dir.await(ctx, d.host.Output, printed, func() bool { return !dir.running() })
	return errors.Join(err, proc.Reap(context.WithoutCancel(ctx), owner(ref)))
}

// remove runs the program again with --down, unless its first process has done that.
func (d deployer) remove(ctx context.Context, ref deployers.Ref, begun start) error {
	dir, run := stateOf(ref), cmp.Or(proc.ScopeOf(ctx).Tag, "none")
	ended, err := load[outcome](dir, outcomeFile)
	if ended.Removed || errors.Is(err, fs.ErrNotExist) && has(ref, "test") {
		return nil
	}
	// A new process lacks what the first one knew, so its success must not hide that failure from this run.
	if ended.DownFailure != "" && cmp.Or(ended.ReportedTo, run) == run {
		ended.ReportedTo = run
		return errors.Join(fmt.Errorf("%s: its Down failed: %s", ref.Deployment, ended.DownFailure), save(dir, outcomeFile, ended))
	}
	down := d.command(ref, "down")
	down.Env, down.Output, down.Leftovers = slices.Concat(d.host.Env, down.Env), d.host.Output, proc.KillAll
	if exists(begun.Program) {
		down.Path = begun.Program
	}
	if exists(begun.Dir) {
		down.Dir = begun.Dir
	}
	if err := proc.Run(ctx, down); err != nil {
		return err
	}
	return save(dir, outcomeFile, outcome{Removed: true})
}

func (d deployer) CollectLogs(ctx context.Context, ref deployers.Ref, into string) error {
	dir := stateOf(ref)
	if !dir.has(startFile) {
		return nil
	}
	return errors.Join(save(dir, dumpFile, dump{into, proc.ScopeOf(ctx).Tag}), dir.copyArtifacts(into))
}

// copyArtifacts copies the program's output and what it has put among its artifacts, less the two reports that ours replace.
func (s state) copyArtifacts(into string) error {
	var failures []error
	put := func(from, name string) {
		if err := copyFile(from, filepath.Join(into, name)); !errors.Is(err, fs.ErrNotExist) { // the program may still be at work
			failures = append(failures, err)
		}
	}
	put(s.path(logFile), "kubetest2.log")
	_ = fs.WalkDir(os.DirFS(s.path(artifactsDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if path := artifactsDir + "/" + name; err == nil && entry.Type().IsRegular() && path != junitFile && path != metadataFile {
			put(s.path(path), name)
		}
		return nil
	})
	return errors.Join(failures...)
}

func copyFile(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return atomicfile.Stream(to, 0o644, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}
