// Package kubeapi reads from a cluster's API server without the typed clients,
// which keeps the lifecycle code small enough to build with the race detector.
package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Client is one API server.
type Client struct {
	http *http.Client
	base string
}

// Load reads exactly this kubeconfig, with its relative paths resolved.
func Load(path string) (*api.Config, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig %s: %w", path, err)
	}
	return config, clientcmd.ResolveLocalPaths(config)
}

// Config reads the current context of a kubeconfig. It falls back neither on
// the user's own kubeconfig nor on the cluster that we run in.
func Config(kubeconfig string) (*rest.Config, error) {
	loaded, err := Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	if loaded.CurrentContext == "" {
		return nil, fmt.Errorf("the kubeconfig %s has no current context", kubeconfig)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s: %w", kubeconfig, err)
	}
	return config, nil
}

// New returns a client for a kubeconfig, read as Config does.
func New(kubeconfig string) (*Client, error) {
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{client, strings.TrimSuffix(base.String(), "/")}, nil
}

// Get copies up to limit bytes of path's body to w, in the format that accept names.
func (c *Client) Get(ctx context.Context, path, accept string, limit int64, w io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", accept)
	resp, err := c.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", req.URL, resp.Status)
	}
	if n, err := io.Copy(w, io.LimitReader(resp.Body, limit)); err != nil || n < limit {
		return err
	}
	return fmt.Errorf("GET %s: cut off at %d bytes", req.URL, limit)
}

// Version returns the server's version, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	var body strings.Builder
	if err := c.Get(ctx, "/version", "application/json", 1<<16, &body); err != nil {
		return "", err
	}
	var info struct{ GitVersion string }
	if err := json.Unmarshal([]byte(body.String()), &info); err != nil {
		return "", fmt.Errorf("%s/version is not a Kubernetes version: %w", c.base, err)
	}
	return info.GitVersion, nil
}
