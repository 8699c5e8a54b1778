package steps

import (
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

// Home is the key home of a step: empty for the user's own.
type Home string

// PrivateHome is a new one, whose .kube/config leads to the cluster.
const PrivateHome Home = "private"

func (h Home) check() error {
	if h != "" && h != PrivateHome {
		return fmt.Errorf("its home is %q; write home: %s, or drop the key", h, PrivateHome)
	}
	return nil
}

// homeDir is where the access has its private home, if any. That goes with the cluster, as what a step leaves running does.
func (a access) homeDir() string { return a.kubeconfig + ".home" }

// at returns the access from a home.
func (a access) at(home Home) (access, error) {
	if home != PrivateHome {
		return a, nil
	}
	added, err := variables.Set(a.env).PrivateHome(a.homeDir(), a.kubeconfig)
	if err != nil {
		return a, fmt.Errorf("make the step's home: %w", err)
	}
	a.env, a.variables = slices.Concat(a.env, added), slices.Concat(a.variables, added)
	return a, nil
}
