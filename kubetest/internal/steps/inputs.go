package steps

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/snapshot"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
	"github.com/kubetest/kubetest/signals/proc"
)

// objectStep is a Change whose inputs are known exactly, and which the record of applied objects can undo.
type objectStep interface {
	Change
	// Digest changes when the step's objects do.
	Digest(ctx context.Context, t runner.Task, site *Site, s job.Step) (string, error)
	// Drift says what has become of the step's objects, unless they are as it left them.
	Drift(ctx context.Context, t runner.Task, site *Site, s job.Step) (string, error)
}

// inspector finds out what steps depend on.
type inspector struct {
	project string
	taker   snapshot.Taker
	images  *Images
}

// reading is the state of a step's inputs at one time.
type reading struct {
	ledger.Key
	files map[string]snapshot.Snapshot
}

// read returns the state of a step's inputs. taken holds snapshots that are new enough, and gets the others.
func (in inspector) read(ctx context.Context, t runner.Task, site *Site, s job.Step, taken map[string]snapshot.Snapshot) (reading, error) {
	r := reading{files: taken}
	var err error
	switch action := s.Action.(type) {
	case objectStep:
		r.Images = digest(in.images.ids())
		r.Objects, err = action.Digest(ctx, t, site, s)
	case *RunCommand:
		r.Images, r.Variables, r.Files = digest(in.images.ids()), digest(effective(slices.Concat(site.Env, s.Env))), map[string]string{}
		if action.Inputs == nil {
			r.Inherited = inherited(t.Env, site.DryVariables(s.Env))
		}
		for _, path := range action.reads(in.project, s, variables.Set(t.Env), site.Env) {
			if _, have := taken[path]; !have {
				if taken[path], err = in.taker.Take(ctx, path); err != nil {
					return r, err
				}
			}
			r.Files[path] = taken[path].Digest
		}
	}
	return r, err
}

// differs says how the inputs differ from those of a time, or "" if they do not.
func (r reading) differs(then ledger.Key, at time.Time, project string) string {
	switch {
	case r.Variables != then.Variables:
		return "its variables changed"
	case r.Objects != then.Objects && r.Images == then.Images:
		return "its objects changed"
	case r.Images != then.Images:
		return "the images changed"
	}
	if names := changedVariables(then.Inherited, r.Inherited); len(names) > 0 {
		return some(names) + " changed"
	}
	for _, path := range slices.Sorted(maps.Keys(r.Files)) {
		if had, known := then.Files[path]; known && had == r.Files[path] {
			continue
		}
		changed := r.files[path].ChangedSince(at.Add(-clockTick))
		if len(changed) == 0 {
			return "something in " + path + " changed or was removed"
		}
		for i := range changed {
			changed[i] = strings.TrimPrefix(changed[i], project+"/")
		}
		return some(changed) + " changed"
	}
	return ""
}

// clockTick is how far the kernel's time of a file can lag behind ours.
const clockTick = 10 * time.Millisecond

// reads returns the paths that the step may read: its inputs, or else the project and what it names outside that.
func (a *RunCommand) reads(project string, s job.Step, user variables.Set, jobEnv job.Env) (paths []string) {
	dir, _ := filepath.Abs(s.Dir) // the run has a working directory
	given := variables.Set{"HOME=" + user.Get("HOME")}.With(slices.Concat(jobEnv, s.Env)...)
	locate := func(name string) string {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(user.Get("HOME"), rest)
		}
		if filepath.IsAbs(name) {
			return filepath.Clean(name)
		}
		return filepath.Join(dir, name)
	}
	if a.Inputs != nil {
		for _, name := range a.Inputs {
			paths = append(paths, locate(name))
		}
		return paths
	}
	program, _ := proc.LookPath(a.Command[0], s.Dir, slices.Concat(user, given))
	names := []string{dir, program}
	for _, word := range given.ExpandAll(a.Command) {
		names = append(names, pathsIn(word, given)...)
	}
	paths = []string{project}
	for _, name := range names {
		path := locate(name)
		system := slices.ContainsFunc([]string{"/dev", "/proc", "/sys"}, func(dir string) bool { return snapshot.Within(path, dir) })
		if path != "/" && !system && !slices.ContainsFunc(paths, func(had string) bool { return snapshot.Within(path, had) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

var (
	// redirection is where a shell writes, and so is no input.
	redirection = regexp.MustCompile(`>\s*[^\s;&|)]+`)
	separators  = regexp.MustCompile("[\\s;&|()<>=,:@'\"`]+")
)

// pathsIn returns the parts of a word that can be paths, be it one argument or a shell's script.
func pathsIn(word string, given variables.Set) []string {
	const unknown = "\x00"
	script := os.Expand(redirection.ReplaceAllString(word, " "), func(name string) string {
		return cmp.Or(given.Get(name), unknown)
	})
	_, value, _ := strings.Cut(word, "=")
	parts := append(separators.Split(script, -1), word, value)
	return slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(part, unknown) || strings.HasPrefix(part, "//") })
}

// effective returns the value that each variable ends up with, in whatever order they were given.
func effective(env []string) map[string]string {
	values := map[string]string{}
	for _, entry := range (variables.Set{}).With(env...) {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}

// definition identifies a step, whatever its name.
func definition(s job.Step) string {
	dir, _ := filepath.Abs(s.Dir) // the run has a working directory
	return digest(job.Step{Dir: dir, Env: s.Env, Timeout: s.Timeout, Action: s.Action})
}

func digest[T job.Step | map[string]string | string](value T) string {
	text, _ := json.Marshal(value) // it holds only text and numbers
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// some lists names, and counts those past the first few.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
