package podcover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

// answerTime is how long a living process gets to write its counters. One on a paused node never does.
const answerTime = 5 * time.Second

// Prepare makes a cluster's directory.
func Prepare(ref deployers.Ref) error {
	return errors.Join(os.MkdirAll(ref.CoverDir(), 0o777), os.Chmod(ref.CoverDir(), 0o777))
}

// Collect writes in scratch the profile, in the format of go test -coverprofile, of all that the programs of these images have
// executed on a cluster. It returns that file, or "" if none has run, and removes the counters of other builds. env is go's environment.
func Collect(ctx context.Context, ref deployers.Ref, images []deployers.Image, scratch string, env []string) (string, error) {
	processes, err := processDirs(ref, images)
	if err != nil {
		return "", err
	}
	askForCounters(ctx, processes)
	input, err := os.MkdirTemp(scratch, "cover-")
	if err != nil {
		return "", err
	}
	for i, dir := range processes {
		if err := copyCounters(dir, input, i); err != nil {
			return "", err
		}
	}
	if copied, err := os.ReadDir(input); len(copied) == 0 {
		return "", err
	}
	output := filepath.Join(input, "profile")
	command := proc.Command{Path: "go", Name: "go tool covdata", Args: []string{"tool", "covdata", "textfmt", "-i=.", "-o=profile"}}
	command.Dir, command.Env = input, env
	if err := proc.Run(ctx, command); err != nil {
		return "", err
	}
	profile, err := os.ReadFile(output)
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(profile))), func(line string) bool {
		return strings.Contains(line, "/"+File+":")
	})
	return output, errors.Join(err, os.WriteFile(output, []byte(strings.Join(lines, "")), 0o600))
}

func processDirs(ref deployers.Ref, images []deployers.Image) (dirs []string, err error) {
	wanted := map[string]bool{}
	for _, image := range images {
		build, err := buildOf(image)
		if err != nil {
			return nil, fmt.Errorf("read the image %s: %w", image.Name, err)
		}
		wanted[build] = true
	}
	builds, err := os.ReadDir(ref.CoverDir())
	for _, build := range builds {
		dir := filepath.Join(ref.CoverDir(), build.Name())
		if !wanted[build.Name()] {
			_ = os.RemoveAll(dir) // or else with the cluster
			continue
		}
		processes, _ := os.ReadDir(dir)
		for _, process := range processes {
			if process.IsDir() {
				dirs = append(dirs, filepath.Join(dir, process.Name()))
			}
		}
	}
	return dirs, err
}

// buildOf returns the name of the directory that Variable gave to an image.
func buildOf(image deployers.Image) (string, error) {
	archive, err := tarball.ImageFromPath(image.Archive, nil)
	if err != nil {
		return "", err
	}
	config, err := archive.ConfigFile()
	if err != nil {
		return "", err
	}
	return path.Base(deployers.Host{Env: config.Config.Env}.Getenv(variable)), nil
}

// askForCounters returns when each living process has written counters that it read after this call began.
func askForCounters(ctx context.Context, processes []string) {
	waiting := slices.DeleteFunc(slices.Clone(processes), func(dir string) bool {
		return !isAlive(dir) || os.WriteFile(filepath.Join(dir, "asked"), nil, 0o644) != nil
	})
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, answerTime, true, func(context.Context) (bool, error) {
		waiting = slices.DeleteFunc(waiting, func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, "asked"))
			return err != nil || !isAlive(dir)
		})
		return len(waiting) == 0, nil
	})
}

func isAlive(dir string) bool {
	opened, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer opened.Close()
	return errors.Is(syscall.Flock(int(opened.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// copyCounters takes the counters that Go wrote at a process's exit, or else the last copy, under a name that covdata reads.
func copyCounters(from, to string, number int) error {
	root, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer root.Close()
	metas, _ := fs.Glob(root.FS(), "covmeta.*")
	atExit, _ := fs.Glob(root.FS(), "covcounters.*")
	if len(metas) == 0 {
		return nil // it ended before its main package began
	}
	meta, err := root.ReadFile(metas[0])
	if err := errors.Join(err, os.WriteFile(filepath.Join(to, metas[0]), meta, 0o600)); err != nil {
		return err
	}
	counters, err := root.ReadFile(append(atExit, "counters")[0])
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	name := fmt.Sprintf("covcounters%s.%d.0", filepath.Ext(metas[0]), number)
	return errors.Join(err, os.WriteFile(filepath.Join(to, name), counters, 0o600))
}
