package framework

import (
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadConfig reads a kubeconfig, or a list of them as KUBECONFIG may hold. Unlike
// client-go's loaders it falls back on nothing: neither ~/.kube/config, nor the
// cluster that this process may be running in.
func LoadConfig(path string) (*rest.Config, error) {
	if path == "" {
		return nil, errors.New("KUBECONFIG is not set: run the suite with kubetest, " +
			"or name the kubeconfig of a cluster that tests may change")
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(path)}).Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("the kubeconfig %s is missing, or has no current context", path)
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig %s: %w", path, err)
	}
	config.QPS = -1 // throttling here would be measured as the cluster's slowness
	return config, nil
}
