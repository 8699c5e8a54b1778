package cloud

import (
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/kube"
)

// WriteKubeconfig writes ref's kubeconfig for the API server at host.
func WriteKubeconfig(ref deployers.Ref, host string, authority []byte, user *api.AuthInfo) error {
	data, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{ref.Name: {Server: "https://" + host, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*api.AuthInfo{ref.Name: user},
		Contexts:       map[string]*api.Context{ref.Name: {Cluster: ref.Name, AuthInfo: ref.Name}},
		CurrentContext: ref.Name,
	})
	if err == nil {
		err = atomicfile.Write(ref.Kubeconfig(), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	return nil
}

// Client returns a client for ref's kubeconfig. If authorize is set, it takes the place of a credential plugin.
func Client(ref deployers.Ref, authorize transport.WrapperFunc) (kubernetes.Interface, error) {
	config, err := kube.Config(ref.Kubeconfig())
	if err != nil {
		return nil, err
	}
	return ClientFor(config, authorize)
}

// ClientFor is Client for a config, which it changes.
func ClientFor(config *rest.Config, authorize transport.WrapperFunc) (kubernetes.Interface, error) {
	config.Dial, config.ContentType = Dial, "application/json"
	if authorize != nil {
		config.ExecProvider, config.WrapTransport = nil, authorize
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err // and not a nil pointer in an interface
	}
	return client, nil
}
