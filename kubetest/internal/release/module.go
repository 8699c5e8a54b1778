package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/signals/proc"
)

const kubernetesModule = "k8s.io/kubernetes"

var errNoGo = errors.New("go is not installed")

// fromModule builds binaries in a scratch module, one at a time: go uses every core.
func (o *order) fromModule(ctx context.Context) error {
	if o.program("go") == "" {
		return errNoGo
	}
	if err := o.writeModule(ctx); err != nil {
		return err
	}
	for _, name := range o.missing() {
		o.log().Warn(fmt.Sprintf("building %s %s from its Go module; the first build takes minutes", name, o.release.Version))
		o.log().Info("building " + name)
		file := filepath.Join(o.work.path, name)
		args := []string{"build"}
		if strings.HasSuffix(name, ".test") {
			args = []string{"test", "-c", "-vet=off"}
		}
		args = append(args, "-ldflags="+linkerFlags(o.release.Version), "-o", file, catalog()[name].goPkg)
		if err := proc.Run(ctx, o.goCommand(args...)); err != nil {
			return fmt.Errorf("build %s: %w", name, err)
		}
		digest, err := digestOfFile(file)
		if err != nil {
			return err
		}
		if err := o.deliver(name, file, digest); err != nil {
			return err
		}
	}
	return nil
}

// goCommand keeps the user's proxy and caches, and overrides what would change the result.
func (o *order) goCommand(args ...string) proc.Command {
	return proc.Command{
		Path: o.program("go"), Name: "go " + args[0], Args: args, Dir: o.work.path, Output: o.Output,
		Env: o.environ("GOFLAGS=-mod=mod -trimpath -buildvcs=false", "GOWORK=off", "GO111MODULE=on", "CGO_ENABLED=0",
			"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "GOTMPDIR="+o.work.path),
	}
}

// writeModule requires Kubernetes, whose go.mod points at staging directories
// that its module leaves out. Each is published on its own, as v0.X.Y.
func (o *order) writeModule(ctx context.Context) error {
	version := o.release.Version
	if err := proc.Run(ctx, o.goCommand("mod", "init", "scratch")); err != nil {
		return err
	}
	o.log().Info("looking up " + kubernetesModule + "@" + version)
	listing, err := proc.Text(ctx, o.goCommand("list", "-m", "-json", kubernetesModule+"@"+version))
	if err != nil {
		return fmt.Errorf("look up %s@%s: %w", kubernetesModule, version, err)
	}
	var module struct{ GoMod string }
	if err := json.Unmarshal([]byte(listing), &module); err != nil {
		return fmt.Errorf("read the answer of go list: %w", err)
	}
	data, err := os.ReadFile(module.GoMod)
	if err != nil {
		return fmt.Errorf("read the go.mod of %s@%s: %w", kubernetesModule, version, err)
	}
	upstream, err := modfile.Parse(module.GoMod, data, nil)
	if err != nil {
		return err
	}
	edit := []string{"mod", "edit", "-require=" + kubernetesModule + "@" + version}
	for _, replace := range upstream.Replace {
		target := replace.New.String()
		if replace.New.Version == "" {
			target = replace.Old.Path + "@v0" + strings.TrimPrefix(version, "v1")
		}
		edit = append(edit, "-replace="+replace.Old.String()+"="+target)
	}
	return proc.Run(ctx, o.goCommand(edit...))
}

// linkerFlags stamps the version where Kubernetes' own build does.
func linkerFlags(version string) string {
	major, minor, _ := strings.Cut(strings.TrimPrefix(semver.MajorMinor(version), "v"), ".")
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s -X %[1]s.gitCommit= "+
			"-X %[1]s.gitTreeState=archive", pkg, version, major, minor)
	}
	return flags
}
