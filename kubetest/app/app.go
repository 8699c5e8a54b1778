// Package app is the kubetest program, for a main that lists deployers, add-ons
// or suites of its own:
//
//	func main() {
//		os.Exit(app.Main(app.Program{Deployers: []deployers.Definition{local.Definition(), mine.Definition()}}))
//	}
package app

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/kubetest2"
	"github.com/kubetest/kubetest/deployers/plugin"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/cli"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/signals/proc"
)

// Program lists what a kubetest binary is made of. Executable plugins and kubetest2's deployers always work.
type Program struct {
	// Deployers are the values of --deployment. The first is the default.
	Deployers []deployers.Definition
	Addons    []deployers.Addon
	// Suites registers the built-in Ginkgo specs, and Owners is their test_owners.csv.
	Suites func()
	Owners []byte
	// Store, from gcs.New, enables gs:// addresses.
	Store bucket.Store
	// Etcd, which is etcd.Main, lets the binary supply the etcd that envtest needs.
	Etcd func(args []string) int
}

// Main runs the program with the process's arguments, and returns its exit
// code. It must be the first thing that main does, because the binary
// re-executes itself for its guardian, its daemons and its suites.
func Main(p Program) int {
	if tester.IsBuiltin(os.Args[0]) {
		if p.Suites == nil {
			p.Suites = func() {}
		}
		return tester.RunBuiltin(os.Args, p.Suites)
	}
	if p.Etcd != nil && filepath.Base(os.Args[0]) == "etcd" {
		return p.Etcd(os.Args[1:])
	}
	app := cli.App{
		Deployers: p.Deployers, Addons: p.Addons, Owners: p.Owners, Store: p.Store, Etcd: p.Etcd != nil,
		Plugins: cluster.Plugins{Prefix: plugin.Prefix, Define: plugin.Definition, Named: kubetest2.Lookup},
		Env:     os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	roles := slices.Concat(tester.Roles(), kubetest2.Roles(), lifecycle.Roles(app.Environment))
	for _, definition := range p.Deployers {
		roles = append(roles, definition.Roles...)
	}
	for _, addon := range p.Addons {
		roles = append(roles, addon.Roles...)
	}
	if code, handled := proc.Dispatch(os.Args, roles...); handled {
		return code
	}
	return app.Run(context.Background(), os.Args)
}
