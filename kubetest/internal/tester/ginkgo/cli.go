package ginkgo

import (
	"context"
	"errors"

	"github.com/onsi/ginkgo/v2/ginkgo/command"
	"github.com/onsi/ginkgo/v2/ginkgo/run"

	"github.com/kubetest/kubetest/signals/proc"
)

const cliRole = "ginkgo"

// CLI returns the command that runs the embedded Ginkgo CLI.
func CLI(args ...string) proc.Command { return proc.Self(cliRole, args...) }

// Role is the other side of CLI. Ginkgo handles signals itself, so it needs a process of its own.
func Role() proc.Role {
	return proc.Role{Name: cliRole, Main: func(_ context.Context, args []string) (err error) {
		program := command.Program{Name: cliRole, DefaultCommand: run.BuildRunCommand(), Exiter: func(code int) {
			if code != 0 {
				err = errors.New("ginkgo: the suite failed")
			}
		}}
		program.RunAndExit(append([]string{cliRole}, args...))
		return err
	}}
}
