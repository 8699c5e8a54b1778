package pods

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/utils/exec"

	"github.com/kubetest/kubetest/deployers/internal/relay"
	"github.com/kubetest/kubetest/deployers/local/pods/logs"
)

// A kubelet's defaults.
const idleTime, creationTime = 4 * time.Hour, 30 * time.Second

func (k *kubelet) serveLogs(w http.ResponseWriter, r *http.Request) error {
	c, err := k.containerOf(r, r.FormValue("previous") == "true")
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain")
	_ = c.log.Copy(r.Context(), flushing{w}, logOptions(r.URL.Query())) // it fails only when the reader has left
	return nil
}

// logOptions reads a query that the API server has checked.
func logOptions(query url.Values) logs.Options {
	number := func(key string) *int64 {
		if n, err := strconv.ParseInt(query.Get(key), 10, 64); err == nil {
			return &n
		}
		return nil
	}
	options := logs.Options{
		Follow: query.Get("follow") == "true", Timestamps: query.Get("timestamps") == "true",
		TailLines: number("tailLines"), LimitBytes: number("limitBytes"),
	}
	options.Since, _ = time.Parse(time.RFC3339, query.Get("sinceTime"))
	if seconds := number("sinceSeconds"); seconds != nil {
		options.Since = time.Now().Add(-time.Duration(*seconds) * time.Second)
	}
	return options
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.ResponseWriter).Flush()
}

func (k *kubelet) serveExec(w http.ResponseWriter, r *http.Request) error {
	options, err := remotecommand.NewOptions(r)
	if err == nil {
		args := r.URL.Query()[corev1.ExecCommandParam]
		remotecommand.ServeExec(w, r, streamer{k, r}, "", "", "", args, options,
			idleTime, creationTime, remotecommand.SupportedStreamingProtocols)
	}
	return err
}

func (k *kubelet) serveAttach(w http.ResponseWriter, r *http.Request) error {
	options, err := remotecommand.NewOptions(r)
	if err == nil {
		remotecommand.ServeAttach(w, r, streamer{k, r}, "", "", "", options,
			idleTime, creationTime, remotecommand.SupportedStreamingProtocols)
	}
	return err
}

// streamer serves a request once its streams are open. Only then does it
// look for the pod, since kubectl is not told the text of an earlier error.
type streamer struct {
	kubelet *kubelet
	request *http.Request
}

func (s streamer) container() (*container, error) {
	c, err := s.kubelet.containerOf(s.request, false)
	if err == nil && !c.running() {
		return nil, fmt.Errorf("container %q is not running", c.spec.Name)
	}
	return c, err
}

func (s streamer) ExecInContainer(ctx context.Context, _, _, _ string, args []string, in io.Reader, out, errs io.WriteCloser,
	terminal bool, sizes <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	c, err := s.container()
	if err != nil {
		return err
	}
	code, err := c.exec(ctx, args, session{in, out, errs, terminal, sizes})
	if err == nil && code != 0 {
		return exec.CodeExitError{Err: fmt.Errorf("error executing command %v, exit code %d", args, code), Code: code}
	}
	return err
}

func (s streamer) AttachContainer(ctx context.Context, _, _, _ string, in io.Reader, out, errs io.WriteCloser,
	terminal bool, sizes <-chan remotecommand.TerminalSize,
) error {
	c, err := s.container()
	if err == nil {
		c.attach(ctx, session{in, out, errs, terminal, sizes})
	}
	return err
}

func (k *kubelet) servePortForward(w http.ResponseWriter, r *http.Request) error {
	options, err := portforward.NewV4Options(r)
	if err == nil {
		portforward.ServePortForward(w, r, streamer{k, r}, r.PathValue("pod"),
			"", options, idleTime, creationTime, portforward.SupportedProtocols)
	}
	return err
}

func (s streamer) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	_, p, err := s.kubelet.podOf(s.request)
	if err != nil {
		return err
	}
	if p == nil {
		return errNotReal
	}
	conn, err := p.sandbox.Dial(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err == nil {
		relay.Join(stream, conn)
	}
	return err
}
