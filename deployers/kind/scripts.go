package kind

import (
	"embed"

	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

//go:embed scripts
var scripts embed.FS

// script returns the arguments with which bash runs one of the scripts.
func script(name string, args ...string) []string {
	text, err := scripts.ReadFile("scripts/" + name)
	if err != nil {
		panic(err)
	}
	return append([]string{"-c", string(text), name}, args...)
}

// onNode returns a command that runs one of the scripts in a node, with its output in the step's log.
func (d deployer) onNode(engine kindnode.Engine, node, name string, args ...string) proc.Command {
	command := engine.Exec(node, append([]string{"bash"}, script(name, args...)...)...)
	command.Name, command.Output = name+" on "+node, d.host.Output
	return command
}
