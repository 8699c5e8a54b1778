package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/signals/proc"
)

var errNotPackaged = errors.New("conda-forge does not package it")

// fromConda installs into the work directory, with a package cache of its own:
// the shared one may belong to another user, and is not ours to fill.
func (o *order) fromConda(ctx context.Context) error {
	var names, specs []string
	for _, name := range o.missing() {
		if pkg := catalog()[name].conda; pkg != "" {
			names, specs = append(names, name), append(specs, pkg+"=="+strings.TrimPrefix(o.release.Version, "v"))
		}
	}
	if len(names) == 0 || semver.Prerelease(o.release.Version) != "" {
		return errNotPackaged
	}
	specs = slices.Compact(slices.Sorted(slices.Values(specs)))
	prefix := filepath.Join(o.work.path, "env")
	create := []string{"create", "-y", "-p", prefix, "-c", "conda-forge", "--override-channels", "--no-deps"}
	command, err := o.condaCommand(append(create, specs...)...)
	if err != nil {
		return err
	}
	command.Stdout = cmp.Or(o.Output, io.Discard) // leaves the complaint, not the chatter, in the error
	o.log().Info(fmt.Sprintf("installing %s from conda-forge", strings.Join(specs, " ")))
	err = proc.Run(ctx, command)
	if err != nil {
		return fmt.Errorf("install %s: %w", strings.Join(specs, " "), err)
	}
	// Only this takes the environment off the user's list again.
	command.Args = []string{"env", "remove", "-y", "-p", prefix}
	defer func() { _ = proc.Run(ctx, command) }()
	for _, name := range names {
		err = errors.Join(err, o.deliverCopy(name, filepath.Join(prefix, "bin", name)))
	}
	if err == nil && len(o.missing()) > 0 {
		return errNotPackaged
	}
	return err
}

func (o *order) condaCommand(args ...string) (proc.Command, error) {
	tool := o.condaTool()
	if tool == "" {
		return proc.Command{}, errors.New("micromamba, mamba and conda are not installed")
	}
	return proc.Command{
		Path: tool, Name: filepath.Base(tool), Args: args, Output: o.Output,
		Env: o.environ("CONDA_PKGS_DIRS="+filepath.Join(o.work.path, "pkgs"), "MAMBA_ROOT_PREFIX="+filepath.Join(o.work.path, "root")),
	}, nil
}

func (f Fetcher) condaTool() string {
	if tool := f.program("micromamba", "mamba", "conda"); tool != "" {
		return tool
	}
	// Their installers often define a shell function and leave PATH alone.
	for _, variable := range []string{"MAMBA_EXE", "CONDA_EXE"} {
		if tool := f.getenv(variable); isExecutable(tool) {
			return tool
		}
	}
	return ""
}

// deliverCopy is for a file that may be a link into somebody else's cache.
func (o *order) deliverCopy(name, path string) error {
	original, err := os.Open(path)
	if err != nil {
		return err
	}
	defer original.Close()
	file, digest, err := o.save(original)
	if err != nil {
		return err
	}
	return o.deliver(name, file, digest)
}
