// Package kindnode reaches the containers of a kind cluster, for its deployer and its add-ons.
package kindnode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/signals/proc"
)

// The engines that need different treatment. The others are kinds of nerdctl.
const (
	Docker = "docker"
	Podman = "podman"
)

// ProviderVariable chooses the engine, as it does for kind itself.
const ProviderVariable = "KIND_EXPERIMENTAL_PROVIDER"

// ErrNoEngine means that no container engine is installed.
var ErrNoEngine = errors.New("found none of docker, nerdctl, finch and podman on PATH")

// Engine is a container engine's command line.
type Engine struct {
	Name string
	Env  []string
}

// Detect picks an engine as kind does. It does not ask whether its daemon runs.
func Detect(ctx context.Context, env []string) (Engine, error) {
	switch name := getenv(env, ProviderVariable); name {
	case Docker, Podman, "nerdctl", "finch", "nerdctl.lima":
		return Engine{Name: name, Env: env}, nil
	case "":
	default:
		return Engine{}, fmt.Errorf("%s=%s: want docker, podman, nerdctl, finch or nerdctl.lima", ProviderVariable, name)
	}
	for _, name := range []string{Docker, "nerdctl", "finch", Podman} {
		// The answer matters, since "docker" is often Podman under another name.
		engine := Engine{Name: name, Env: env}
		if version, err := engine.Text(ctx, "-v"); err == nil && strings.HasPrefix(strings.ToLower(version), name+" version") {
			return engine, nil
		}
	}
	if ctx.Err() != nil {
		return Engine{}, context.Cause(ctx)
	}
	return Engine{}, ErrNoEngine
}

// Pinned returns e tied to the daemon that it reaches now. Otherwise, after a "docker
// context use", Down would look at another daemon and take the cluster for gone.
func (e Engine) Pinned(ctx context.Context) Engine {
	if e.Name != Docker || getenv(e.Env, "DOCKER_HOST") != "" || getenv(e.Env, "DOCKER_CONTEXT") != "" {
		return e
	}
	if name, err := e.Text(ctx, "context", "inspect", "--format", "{{.Name}}"); err == nil && name != "" {
		e.Env = append(slices.Clone(e.Env), "DOCKER_CONTEXT="+name)
	}
	return e
}

const recordSchema = 1

// record is how a later process, in another shell, finds the same daemon.
type record struct {
	Schema int      `json:"schema"`
	Name   string   `json:"name"`
	Env    []string `json:"env,omitempty"`
}

func recordPath(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "engine.json") }

func addressVariables() []string {
	return []string{
		"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
		"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINERD_ADDRESS", "CONTAINERD_NAMESPACE",
	}
}

func isAddress(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.Contains(addressVariables(), name)
}

// Remember makes e the engine that Open returns for ref.
func (e Engine) Remember(ref deployers.Ref) error {
	address := slices.DeleteFunc(slices.Clone(e.Env), func(entry string) bool { return !isAddress(entry) })
	data, err := json.Marshal(record{Schema: recordSchema, Name: e.Name, Env: address})
	if err != nil {
		return err
	}
	return atomicfile.WriteDurable(recordPath(ref), data, 0o600)
}

// Open returns the engine that holds ref's cluster.
func Open(ctx context.Context, ref deployers.Ref, env []string) (Engine, error) {
	data, err := os.ReadFile(recordPath(ref))
	if errors.Is(err, os.ErrNotExist) {
		return Detect(ctx, env)
	}
	var saved record
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && saved.Schema != recordSchema {
		err = errors.New("another version of kubetest wrote it; use that one")
	}
	if err != nil {
		return Engine{}, fmt.Errorf("read %s: %w", recordPath(ref), err)
	}
	return Engine{Name: saved.Name, Env: append(slices.DeleteFunc(slices.Clone(env), isAddress), saved.Env...)}, nil
}

// Command returns a call of the engine. The services that it starts are left running.
func (e Engine) Command(args ...string) proc.Command {
	return proc.Command{Path: e.Name, Args: args, Env: e.Env, Leftovers: proc.KillGroup, Name: e.Name + " " + args[0]}
}

// Text calls the engine and returns what it printed.
func (e Engine) Text(ctx context.Context, args ...string) (string, error) {
	return proc.Text(ctx, e.Command(args...))
}

// Exec returns a command that runs argv as root in a node, with its Stdin attached.
func (e Engine) Exec(node string, argv ...string) proc.Command {
	command := e.Command(append([]string{"exec", "--privileged", "-i", node}, argv...)...)
	command.Name = argv[0] + " on " + node
	return command
}

func getenv(env []string, name string) string { return deployers.Host{Env: env}.Getenv(name) }
