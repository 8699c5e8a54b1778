// Package kube is the one way to an API server. It also judges nodes and pods, and waits for them.
package kube

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Load reads exactly this kubeconfig, with its relative paths resolved.
func Load(path string) (*api.Config, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig %s: %w", path, err)
	}
	return config, clientcmd.ResolveLocalPaths(config)
}

// Config reads the current context of a kubeconfig, for clients that do not throttle themselves.
// It falls back neither on the user's own kubeconfig nor on the cluster that we run in.
func Config(kubeconfig string) (*rest.Config, error) {
	config, _, err := currentContext(kubeconfig)
	return config, err
}

func currentContext(kubeconfig string) (*rest.Config, *api.Context, error) {
	loaded, err := Load(kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	if loaded.CurrentContext == "" {
		return nil, nil, fmt.Errorf("the kubeconfig %s has no current context", kubeconfig)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, nil, fmt.Errorf("the kubeconfig %s: %w", kubeconfig, err)
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, "kubetest", rest.NoWarnings{}
	return config, loaded.Contexts[loaded.CurrentContext], nil
}

// Client returns a typed client for a kubeconfig, read as Config does.
func Client(kubeconfig string) (*kubernetes.Clientset, error) {
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	return typedClient(config)
}

func typedClient(config *rest.Config) (*kubernetes.Clientset, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return kubernetes.NewForConfig(config)
}

// Version returns the version of the server that a kubeconfig leads to, such as v1.34.3.
func Version(ctx context.Context, kubeconfig string) (string, error) {
	client, err := Client(kubeconfig)
	if err != nil {
		return "", err
	}
	info, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return "", fmt.Errorf("ask %s for its version: %w", client.RESTClient().Get().AbsPath("/version").URL(), err)
	}
	return info.GitVersion, nil
}
