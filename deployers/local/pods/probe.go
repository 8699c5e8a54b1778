package pods

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetest/kubetest/deployers/local/hollow"
)

const (
	probeAgent = "kube-probe/kubetest"
	// probeOutput is how much of a command's output a kubelet keeps.
	probeOutput  = 10 << 10
	maxRedirects = 10
)

// Probe implements hollow.Container. Its errors read as a kubelet's.
func (c *container) Probe(ctx context.Context, action corev1.ProbeHandler) error {
	switch {
	case action.Exec != nil:
		return c.probeCommand(ctx, action.Exec.Command)
	case action.HTTPGet != nil:
		return c.probeHTTP(ctx, action.HTTPGet)
	case action.TCPSocket != nil:
		return c.probeTCP(ctx, action.TCPSocket)
	case action.GRPC != nil:
		return c.probeGRPC(ctx, action.GRPC)
	}
	return errors.New("the probe has no action")
}

// head keeps the first bytes that are written to it, from any goroutine.
type head struct {
	mu   sync.Mutex
	data []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.data = append(h.data, data[:min(len(data), probeOutput-len(h.data))]...)
	return len(data), nil
}

func (c *container) probeCommand(ctx context.Context, args []string) error {
	var literal variables // a probe sees the values that the manifest gives
	for _, variable := range c.spec.Env {
		literal.set(variable.Name, variable.Value)
	}
	var output head
	code, err := c.exec(ctx, literal.expandAll(args), session{out: &output, err: &output})
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("command timed out: %q", strings.Join(args, " "))
	case err == nil && code != 0:
		return errors.New(cmp.Or(strings.ToValidUTF8(string(output.data), "\uFFFD"), fmt.Sprintf("command exited with %d", code)))
	}
	return err
}

// target is where a probe connects: the pod's address, so a server that listens on loopback alone fails, as in any cluster.
func (c *container) target(host string, port intstr.IntOrString) (string, error) {
	number := port.IntValue()
	for _, declared := range c.spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = int(declared.ContainerPort)
		}
	}
	if number == 0 {
		return "", fmt.Errorf("port %q not found", port.StrVal)
	}
	address := net.JoinHostPort(cmp.Or(host, c.pod.address.String()), strconv.Itoa(number))
	if (host == "localhost" || net.ParseIP(host).IsLoopback()) && !hollow.IsNodeAddress(c.pod.address) {
		return "", fmt.Errorf("dial tcp %s: connection refused: a probe comes from the node, so this host is not the pod", address)
	}
	return address, nil
}

func (c *container) dial(ctx context.Context, address string) (net.Conn, error) {
	return c.pod.sandbox.Dial(ctx, "tcp", address)
}

func (c *container) probeTCP(ctx context.Context, action *corev1.TCPSocketAction) error {
	address, err := c.target(action.Host, action.Port)
	if err != nil {
		return err
	}
	conn, err := c.dial(ctx, address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (c *container) probeHTTP(ctx context.Context, action *corev1.HTTPGetAction) error {
	address, err := c.target(action.Host, action.Port)
	if err != nil {
		return err
	}
	target, err := url.Parse(action.Path)
	if err != nil {
		target = &url.URL{Path: action.Path}
	}
	target.Scheme, target.Host = strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP))), address
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), probeAgent))
	request.Header.Set("Accept", cmp.Or(request.Header.Get("Accept"), "*/*"))
	client := http.Client{
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return c.dial(ctx, address)
			},
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, // a kubelet checks no certificate
			DisableKeepAlives: true, DisableCompression: true,
		},
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if next.URL.Hostname() != target.Hostname() {
				return http.ErrUseLastResponse
			}
			if len(before) >= maxRedirects {
				return fmt.Errorf("stopped after %d redirects", maxRedirects)
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%w: %d", hollow.ErrHTTPStatus, response.StatusCode)
	}
	return nil
}

func (c *container) probeGRPC(ctx context.Context, action *corev1.GRPCAction) error {
	address, err := c.target("", intstr.FromInt32(action.Port))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithContextDialer(c.dial), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUserAgent(probeAgent))
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: *cmp.Or(action.Service, new(""))})
	if err != nil {
		return fmt.Errorf("error: health rpc probe failed: %w", err)
	}
	if answer.GetStatus() != health.HealthCheckResponse_SERVING {
		return fmt.Errorf("service unhealthy (responded with %q)", answer.GetStatus())
	}
	return nil
}
