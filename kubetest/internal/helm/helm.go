// Package helm runs the user's helm, of version 3 or 4.
package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// Program is helm, pointed at one cluster.
type Program struct {
	Path string
	// Kubeconfig is given to every command, so that none can reach another cluster.
	Kubeconfig string
	Env        []string // nil is our own
	Output     io.Writer
}

// Find returns the path of the helm in env's PATH.
func Find(env []string) (string, error) {
	path, err := proc.LookPath("helm", "", env)
	if err != nil {
		return "", fmt.Errorf("%w; install Helm 3 or 4", err)
	}
	return path, nil
}

// Release is a name under which a chart is installed.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r Release) String() string { return r.Namespace + "/" + r.Name }

// Values are what a chart is given. Later files win, and Set wins over them all.
type Values struct {
	Files []string
	Set   map[string]string
}

func (v Values) args() (args []string) {
	// Both flags split their value at commas.
	for _, file := range v.Files {
		args = append(args, `--values="`+strings.ReplaceAll(file, `"`, `""`)+`"`)
	}
	for _, key := range slices.Sorted(maps.Keys(v.Set)) {
		value := v.Set[key]
		if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") && !strings.Contains(value, `"`); !isList {
			value = strings.NewReplacer(`\`, `\\`, ",", `\,`, "{", `\{`).Replace(value)
		}
		args = append(args, "--set="+key+"="+value)
	}
	return args
}

// run returns what a command prints to its standard output.
func (p Program) run(ctx context.Context, args ...string) ([]byte, error) {
	env := p.Env
	if env == nil {
		env = os.Environ()
	}
	// These would win over the kubeconfig.
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "HELM_KUBE") })
	var out bytes.Buffer
	err := proc.Run(ctx, proc.Command{
		Path: p.Path, Name: "helm " + args[0], Args: append([]string{"--kubeconfig=" + p.Kubeconfig}, args...),
		Env: append(env, kube.ClientEnv(p.Kubeconfig)...), Stdout: &out, Output: p.Output,
	})
	return out.Bytes(), err
}

func (p Program) on(ctx context.Context, r Release, verb string, args ...string) ([]byte, error) {
	return p.run(ctx, slices.Concat(strings.Fields(verb), []string{r.Name, "--namespace=" + r.Namespace}, args)...)
}

func says(err error, text string) bool {
	failed, ok := errors.AsType[*proc.Error](err)
	return ok && strings.Contains(failed.Tail, text)
}

// Rendering says for what a chart is rendered.
type Rendering struct {
	KubeVersion string
	APIVersions []string
	Upgrade     bool
	// CRDs adds those of the chart's directories called crds.
	CRDs bool
}

// Template renders a packed chart with its hooks, but without its tests.
func (p Program) Template(ctx context.Context, r Release, chart string, values Values, how Rendering) ([]byte, error) {
	return p.on(ctx, r, "template", append(values.args(), chart, "--skip-tests",
		"--kube-version="+how.KubeVersion, "--api-versions="+strings.Join(how.APIVersions, ","),
		fmt.Sprint("--is-upgrade=", how.Upgrade), fmt.Sprint("--include-crds=", how.CRDs))...)
}

// Install installs or upgrades a release, without its CRDs. It waits for hooks alone.
func (p Program) Install(ctx context.Context, r Release, chart string, values Values, description string, timeout time.Duration) error {
	force, err := p.forceConflicts(ctx)
	if err != nil {
		return err
	}
	notes, err := p.on(ctx, r, "upgrade", slices.Concat(values.args(), force, []string{
		chart, "--install", "--reset-values", "--skip-crds", "--history-max=0",
		"--description=" + description, "--timeout=" + timeout.String(),
	})...)
	_, _ = p.Output.Write(notes)
	return err
}

// forceConflicts returns the flag with which Helm 4 takes fields over from other managers, as Helm 3 always does.
func (p Program) forceConflicts(ctx context.Context) ([]string, error) {
	version, err := p.run(ctx, "version", "--template={{.Version}}")
	if err != nil || bytes.HasPrefix(version, []byte("v3.")) {
		return nil, err
	}
	return []string{"--force-conflicts"}, nil
}

// Revision is one state of a release.
type Revision struct {
	Number      int    `json:"revision"`
	Status      string `json:"status"`
	Description string `json:"description"`
}

// Latest returns the zero Revision for a release that does not exist.
func (p Program) Latest(ctx context.Context, r Release) (Revision, error) {
	p.Output = io.Discard
	out, err := p.on(ctx, r, "history", "--max=1", "--output=json")
	if says(err, "release: not found") {
		return Revision{}, nil
	}
	var history []Revision
	if err == nil {
		err = json.Unmarshal(out, &history)
	}
	if err != nil || len(history) == 0 {
		return Revision{}, err
	}
	return history[len(history)-1], nil
}

// Manifest returns the objects of a release, without its hooks.
func (p Program) Manifest(ctx context.Context, r Release) ([]byte, error) {
	return p.on(ctx, r, "get manifest")
}

// Hooks returns the hooks of a release, of which its tests are some.
func (p Program) Hooks(ctx context.Context, r Release) ([]byte, error) {
	return p.on(ctx, r, "get hooks")
}

// hookTime is how long the hooks of an uninstallation or a rollback may take.
const hookTime = "--timeout=1m"

// Uninstall succeeds for a release that does not exist.
func (p Program) Uninstall(ctx context.Context, r Release, hooks bool) error {
	if _, err := p.on(ctx, r, "uninstall", hookTime, fmt.Sprint("--no-hooks=", !hooks)); !says(err, "release: not found") {
		return err
	}
	return nil
}

// Rollback gives a release the content of an earlier revision.
func (p Program) Rollback(ctx context.Context, r Release, revision int, hooks bool) error {
	force, err := p.forceConflicts(ctx)
	if err == nil {
		args := append(force, strconv.Itoa(revision), hookTime, "--history-max=0", fmt.Sprint("--no-hooks=", !hooks))
		_, err = p.on(ctx, r, "rollback", args...)
	}
	return err
}
