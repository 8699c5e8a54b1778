// Package kube is how deployers and add-ons reach the clusters that they make.
package kube

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/internal/kubeapi"
)

// Config is kubeapi.Config for clients that do not throttle themselves.
func Config(kubeconfig string) (*rest.Config, error) {
	config, err := kubeapi.Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, "kubetest", rest.NoWarnings{}
	return config, nil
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
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return kubernetes.NewForConfig(config)
}
