// Command slim is kubetest without the heavy deployers, so that it builds quickly
// with the race detector, and with two Go deployers that misbehave.
package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/kubetest/app"
)

// unruly creates its cluster, and then does what it should not.
type unruly struct {
	cloud     string
	misbehave func()
}

func (u unruly) Up(_ context.Context, ref deployers.Ref, _ deployers.Spec) (deployers.Cluster, error) {
	err := os.WriteFile(filepath.Join(u.cloud, ref.Name), nil, 0o600)
	u.misbehave()
	return deployers.Cluster{}, err
}

func (u unruly) Down(_ context.Context, ref deployers.Ref) error {
	return os.RemoveAll(filepath.Join(u.cloud, ref.Name))
}

func define(name string, misbehave func()) deployers.Definition {
	return deployers.Definition{Name: name, New: func(host deployers.Host) deployers.Deployer {
		return unruly{host.Getenv("CLOUD"), misbehave}
	}}
}

func main() {
	os.Exit(app.Main(app.Program{Deployers: []deployers.Definition{
		define("deaf", func() { select {} }),
		define("panicky", func() { panic("out of order") }),
		existing.Definition(),
	}}))
}
