// Package kubeapi talks to a cluster's API server without the typed clients,
// which keeps the lifecycle code small enough to build with the race detector.
package kubeapi

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Client is one API server.
type Client struct {
	// REST sends any request. Its errors are those of k8s.io/apimachinery/pkg/api/errors.
	REST *rest.RESTClient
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
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.UserAgent, config.WarningHandler = -1, "kubetest", rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s: %w", kubeconfig, err)
	}
	return &Client{client}, nil
}

// Get copies up to limit bytes of path's body to w, in the format that accept names. The path may have a query.
func (c *Client) Get(ctx context.Context, path, accept string, limit int64, w io.Writer) error {
	request, err := c.request(path)
	if err != nil {
		return err
	}
	body, err := request.SetHeader("Accept", accept).MaxRetries(0).Stream(ctx)
	if err != nil {
		return fmt.Errorf("GET %s: %w", request.URL(), err)
	}
	defer body.Close()
	if n, err := io.Copy(w, io.LimitReader(body, limit)); err != nil || n < limit {
		return err
	}
	return fmt.Errorf("GET %s: cut off at %d bytes", request.URL(), limit)
}

// Read decodes the JSON at path, which may have a query.
func (c *Client) Read(ctx context.Context, path string, into any) error {
	request, err := c.request(path)
	if err != nil {
		return err
	}
	return Decode(request.Do(ctx), into)
}

// Decode returns the server's error, or else decodes its answer.
func Decode(result rest.Result, into any) error {
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// request keeps any prefix in the server's address, which RequestURI would drop.
func (c *Client) request(path string) (*rest.Request, error) {
	address, err := url.Parse(path)
	if err != nil {
		return nil, err
	}
	request := c.REST.Get().AbsPath(address.Path)
	for name, values := range address.Query() {
		for _, value := range values {
			request.Param(name, value)
		}
	}
	return request, nil
}

// Version returns the server's version, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	var body bytes.Buffer
	if err := c.Get(ctx, "/version", "application/json", 1<<16, &body); err != nil {
		return "", err
	}
	var info version.Info
	if err := json.Unmarshal(body.Bytes(), &info); err != nil {
		return "", fmt.Errorf("%s is not a Kubernetes version: %w", c.REST.Get().AbsPath("/version").URL(), err)
	}
	return info.GitVersion, nil
}
