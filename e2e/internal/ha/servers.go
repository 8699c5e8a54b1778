package ha

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// connectionsPerServer makes it unlikely that a fair endpoint hides a server for a whole look.
const connectionsPerServer = 4

// onEveryServer does not take the deployer's word for the number of replicas. It
// opens new connections to the one endpoint, wants exactly count different API
// servers to answer, and calls visit once for each.
func onEveryServer(ctx context.Context, config *rest.Config, count int, visit func(context.Context, kubernetes.Interface) error) error {
	seen := map[string]bool{}
	for range count * connectionsPerServer {
		err := withConnection(config, func(client kubernetes.Interface) error {
			address, err := ownAddress(ctx, client)
			if err != nil || seen[address] {
				return err
			}
			seen[address] = true
			if err := visit(ctx, client); err != nil {
				return fmt.Errorf("the API server at %s: %w", address, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(seen) != count {
		return fmt.Errorf("answers from %v", slices.Sorted(maps.Keys(seen)))
	}
	return nil
}

// withConnection lends a client that shares no connection with any other.
func withConnection(config *rest.Config, use func(kubernetes.Interface) error) error {
	security, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	transport := &http.Transport{TLSClientConfig: security, Proxy: config.Proxy}
	if transport.Proxy == nil {
		transport.Proxy = http.ProxyFromEnvironment
	}
	defer transport.CloseIdleConnections()
	authorized, err := rest.HTTPWrappersForConfig(config, transport)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfigAndClient(config, &http.Client{Transport: authorized})
	if err != nil {
		return err
	}
	return use(client)
}

// ownAddress returns the address that an API server advertises, which differs from replica to replica.
func ownAddress(ctx context.Context, client kubernetes.Interface) (string, error) {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/api").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var versions metav1.APIVersions
	if err := json.Unmarshal(body, &versions); err != nil {
		return "", err
	}
	if len(versions.ServerAddressByClientCIDRs) == 0 {
		return "", fmt.Errorf("the API server does not state its address: %s", body)
	}
	return versions.ServerAddressByClientCIDRs[0].ServerAddress, nil
}
