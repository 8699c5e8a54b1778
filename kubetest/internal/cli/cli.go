// Package cli holds the commands.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals"
)

// App is the program's parts and its surroundings.
type App struct {
	Deployers []deployers.Definition
	Addons    []deployers.Addon
	Plugins   cluster.Plugins
	Owners    []byte
	Store     bucket.Store

	// Etcd says that the binary is an etcd when it is started under that name.
	Etcd bool

	Env            []string
	Stdin          *os.File // may be nil
	Stdout, Stderr io.Writer

	// redactor learns every secret that the command meets. Run makes it.
	redactor *rundir.Redactor
}

// exitCode ends a command that has already said what there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit %d", int(c)) }

// Run runs the command line argv and returns the exit code.
func (a App) Run(ctx context.Context, argv []string) int {
	a.redactor = rundir.NewRedactor(a.Env, argv)
	root := a.rootCommand(argv)
	root.SetArgs(argv[1:])
	if filepath.Base(argv[0]) == "kubetest2" {
		root.SetArgs(append([]string{"kubetest2"}, argv[1:]...))
	}
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(a.Stderr, "kubetest:", plaintext.Inert(plaintext.Clean(a.redactor.String(err.Error()))))
	if interrupt, ok := errors.AsType[signals.Interrupt](err); ok {
		return events.Interrupted.ExitCode(int(interrupt.Signal))
	}
	return events.ClassOf(err, events.Infrastructure).ExitCode(0)
}

// Environment reads the user's. If that has faults it still returns what it can.
func (a App) Environment() (cluster.Environment, error) {
	var p usage.Problems
	e := cluster.Environment{
		Version: version().Version, Deployers: a.Deployers, Addons: a.Addons, Plugins: a.Plugins, Env: a.Env, Project: config.Project(),
	}
	e.Ledger = ledger.Ledger{Home: a.directory(&p, "KUBETEST_HOME", a.stateDir)}
	if strings.ContainsRune(e.Ledger.Home, os.PathListSeparator) {
		p.Addf("the ledger is in %s, and KUBECONFIG cannot name a file whose path has a colon; "+
			"set KUBETEST_HOME to a directory without one", e.Ledger.Home)
	}
	sources, err := release.ParseSources(a.getenv("KUBETEST_SOURCES"))
	p.Add(err)
	e.Fetcher = release.Fetcher{
		CacheDir: a.directory(&p, "KUBETEST_CACHE", os.UserCacheDir), Sources: sources,
		ReleaseURL: a.getenv("KUBETEST_RELEASE_URL"), Store: a.Store, Env: a.Env,
	}
	if a.Etcd {
		e.Fetcher.Etcd, _ = os.Executable()
	}
	p.Add(release.CheckReleaseURL(e.Fetcher.ReleaseURL))
	return e, p.Err()
}

// directory returns the value of a variable, or else our place in one of the user's directories.
func (a App) directory(p *usage.Problems, variable string, users func() (string, error)) string {
	if dir := a.getenv(variable); dir != "" {
		return config.Absolute(dir)
	}
	dir, err := users()
	if err != nil {
		p.Addf("%v; set %s to a directory for kubetest", err, variable)
	}
	return config.Absolute(filepath.Join(dir, "kubetest"))
}

func (a App) stateDir() (string, error) {
	if dir := a.getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

func (a App) getenv(name string) string { return deployers.Host{Env: a.Env}.Getenv(name) }

func printJSON[T any](w io.Writer, value T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// A CI system obeys "##[" anywhere in a line. The escape means the same to a reader of JSON.
	_, err := io.WriteString(w, strings.ReplaceAll(text.String(), "##", `#\u0023`))
	return err
}
