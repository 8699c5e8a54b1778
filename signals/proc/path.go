package proc

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/internal/environ"
)

// LookPath finds a program as a shell in dir with the environment env would.
func LookPath(program, dir string, env []string) (string, error) {
	if filepath.IsAbs(program) || strings.Contains(program, "/") && dir == "" {
		return exec.LookPath(program)
	} else if strings.Contains(program, "/") {
		return exec.LookPath(filepath.Join(dir, program))
	}
	for _, entry := range filepath.SplitList(environ.Get(env, "PATH")) {
		if path, err := exec.LookPath(filepath.Join(entry, program)); err == nil && filepath.IsAbs(entry) {
			return path, nil
		}
	}
	return exec.LookPath(program)
}

// Typed returns the command that the words would be if typed in dir, with the whole environment env.
func Typed(words []string, dir string, env []string) Command {
	path, err := LookPath(words[0], dir, env)
	if err != nil || strings.Contains(words[0], "/") {
		path = words[0] // starting it says what is wrong
	}
	if dir != "" {
		env = slices.Concat(env, []string{"PWD=" + dir})
	}
	return Command{Path: path, Args: words[1:], Dir: dir, Env: env, Name: words[0]}
}
