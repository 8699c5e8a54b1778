package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/signals/proc"
)

// attemptPause separates the Attempts of a script.
const attemptPause = 10 * time.Second

// Script is a command that is a step of its own. It gets the environment of a test.
type Script struct {
	Name string // of the step
	Path string
	Args []string
	// LateArgs precede Args. Their ${NAME} is filled in from the script's environment,
	// for what is known only once the cluster is up. One whose variable is empty is left out.
	LateArgs []string
	// Env is added to the environment, with ${NAME} filled in, and Unset is taken from it.
	Env, Unset []string
	// Dir is by default the run's tree, or with Skew its second one.
	Dir  string
	Skew bool
	When When
	Kind Kind

	// The rest is for scripts that are no Test.

	// IfPresent leaves the step out when Path does not exist.
	IfPresent bool
	Attempts  int
	// Stdout names a file of the run directory for the script's output.
	Stdout string
	// Exports are set for all later scripts, in order, once this one has succeeded.
	Exports []Export
}

// Export is a variable with a Value, or with the output of a Command. Both have ${NAME} filled in.
type Export struct {
	Name, Value string
	Command     []string
}

// When places a script in the run.
type When int

// The places, in order. The last two are part of teardown, and run whatever came before.
const (
	AfterUp When = iota
	BeforeSuite
	AfterSuite
	BeforeDown
	AfterDown
)

// Kind says what a script's failure means.
type Kind int

const (
	// Test is judged by its exit status and its JUnit files. Later steps still run.
	Test Kind = iota
	// Check fails the run as infrastructure. Later steps still run.
	Check
	// Setup is a Check that the later tests depend on.
	Setup
	// Extra does not fail the run.
	Extra
)

// errExcused marks the failure of an Extra script.
var errExcused = errors.New("it failed, which does not fail the run")

// command returns the script as it runs in env, which becomes part of the command's own.
func (s Script) command(tree Tree, env []string) proc.Command {
	dir := cmp.Or(s.Dir, tree.Dir)
	if s.Skew {
		dir = tree.SkewDir
	}
	if dir != "" {
		env = slices.Concat(env, []string{"PWD=" + dir})
	}
	env = slices.DeleteFunc(slices.Concat(env, fill(s.Env, env)), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(s.Unset, name)
	})
	return proc.Command{Path: s.Path, Args: slices.Concat(fill(s.LateArgs, env), s.Args), Dir: dir, Env: env}
}

// fill expands the variables in words, and drops the words in which one is empty.
func fill(words, env []string) (filled []string) {
	for _, word := range words {
		complete := true
		word = os.Expand(word, func(name string) string {
			value := deployers.Host{Env: env}.Getenv(name)
			complete = complete && value != ""
			return value
		})
		if complete {
			filled = append(filled, word)
		}
	}
	return filled
}

func (e *execution) wantsScript(s *Script, c *cluster) bool {
	if s.IfPresent {
		path := s.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.command(e.Tree, nil).Dir, path)
		}
		if _, err := os.Stat(path); err != nil {
			return false
		}
	}
	switch s.When {
	case BeforeDown:
		return c.usable && c.touchable() && c.fate == removed
	case AfterDown:
		return c.touchable()
	default:
		return true
	}
}

func (e *execution) runScript(ctx context.Context, t task) error {
	script, kubectl := t.Script, e.kubectl(ctx, t)
	command := script.command(e.Tree, slices.Concat(e.testEnv(t, kubectl), t.cluster.exported))
	if command.Path == "kubectl" {
		command.Path = cmp.Or(kubectl, command.Path)
	}
	if script.Kind == Test {
		target, stop := e.target(ctx, t, kubectl)
		defer stop()
		target.Env = command.Env
		return tester.RunCommand(ctx, tester.Command{Name: script.Name, Path: command.Path, Args: command.Args, Dir: command.Dir}, target, e.runOptions(t))
	}

	command.Output, command.Leftovers = t.host.Output, proc.KillAll
	if script.When <= AfterSuite && (e.Up || e.Down) { // a Down will end what the script leaves running
		command.Leftovers, command.Owner = proc.KeepOnSuccess, t.cluster.entry.Ref.ID
	}
	if script.Stdout != "" {
		file, err := os.Create(filepath.Join(e.book.Path(), script.Stdout))
		if err != nil {
			return err
		}
		defer file.Close()
		command.Stdout = file
	}
	err := attempt(ctx, command, script.Attempts)
	if err != nil && script.Kind == Extra {
		t.host.Log.Warn(fmt.Sprintf("%s failed: %v", script.Name, err))
		return fmt.Errorf("%w: %w", errExcused, err)
	}
	if err != nil {
		return err
	}
	return export(ctx, t, command)
}

func attempt(ctx context.Context, command proc.Command, attempts int) error {
	for {
		err := proc.Run(ctx, command)
		if attempts--; err == nil || attempts <= 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(attemptPause):
		}
	}
}

func export(ctx context.Context, t task, ran proc.Command) error {
	for _, variable := range t.Script.Exports {
		env := slices.Concat(ran.Env, t.cluster.exported)
		value := os.Expand(variable.Value, deployers.Host{Env: env}.Getenv)
		if words := fill(variable.Command, env); len(words) > 0 {
			var err error
			if value, err = proc.Text(ctx, proc.Command{Path: words[0], Args: words[1:], Dir: ran.Dir, Env: env, Output: ran.Output}); err != nil {
				return fmt.Errorf("look up %s: %w", variable.Name, err)
			}
		}
		t.cluster.exported = append(t.cluster.exported, variable.Name+"="+value)
	}
	return nil
}
