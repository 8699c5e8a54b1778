package pods

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/utils/exec"

	"github.com/kubetest/kubetest/deployers/internal/pods/logs"
	"github.com/kubetest/kubetest/deployers/internal/relay"
)

// A kubelet's defaults.
const idleTime, creationTime = 4 * time.Hour, 30 * time.Second

func (k *kubelet) serveLogs(w http.ResponseWriter, r *http.Request) error {
	var asked corev1.PodLogOptions
	if err := scheme.ParameterCodec.DecodeParameters(r.URL.Query(), corev1.SchemeGroupVersion, &asked); err != nil {
		return err
	}
	c, err := k.containerOf(r, asked.Previous)
	if err != nil {
		return err
	}
	options := logs.Options{Follow: asked.Follow, Timestamps: asked.Timestamps, TailLines: asked.TailLines, LimitBytes: asked.LimitBytes}
	if asked.SinceTime != nil {
		options.Since = asked.SinceTime.Time
	}
	if asked.SinceSeconds != nil {
		options.Since = time.Now().Add(-time.Duration(*asked.SinceSeconds) * time.Second)
	}
	w.Header().Set("Content-Type", "text/plain")
	_ = c.log.Copy(r.Context(), flushing{w}, options) // it fails only when the reader has left
	return nil
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.ResponseWriter).Flush()
}

// running returns the container that a request names, and the streams that it asks for.
func (k *kubelet) running(r *http.Request) (*container, *remotecommand.Options, error) {
	c, err := k.containerOf(r, false)
	if err != nil {
		return nil, nil, err
	}
	if !c.running() {
		return nil, nil, fmt.Errorf("container not found (%q)", c.spec.Name)
	}
	options, err := remotecommand.NewOptions(r)
	return c, options, err
}

func (k *kubelet) serveExec(w http.ResponseWriter, r *http.Request) error {
	c, options, err := k.running(r)
	if err == nil {
		remotecommand.ServeExec(w, r, streamer{c}, "", "", "", r.URL.Query()[corev1.ExecCommandParam], options, idleTime, creationTime, remotecommand.SupportedStreamingProtocols)
	}
	return err
}

func (k *kubelet) serveAttach(w http.ResponseWriter, r *http.Request) error {
	c, options, err := k.running(r)
	if err == nil {
		remotecommand.ServeAttach(w, r, streamer{c}, "", "", "", options, idleTime, creationTime, remotecommand.SupportedStreamingProtocols)
	}
	return err
}

// streamer is a container as the streaming library wants it.
type streamer struct{ *container }

func (s streamer) ExecInContainer(ctx context.Context, _, _, _ string, args []string, in io.Reader, out, errs io.WriteCloser,
	terminal bool, sizes <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	code, err := s.exec(ctx, args, session{in, out, errs, terminal, sizes})
	if err == nil && code != 0 {
		return exec.CodeExitError{Err: fmt.Errorf("error executing command %v, exit code %d", args, code), Code: code}
	}
	return err
}

func (s streamer) AttachContainer(ctx context.Context, _, _, _ string, in io.Reader, out, errs io.WriteCloser,
	terminal bool, sizes <-chan remotecommand.TerminalSize,
) error {
	s.attach(ctx, session{in, out, errs, terminal, sizes})
	return nil
}

func (k *kubelet) servePortForward(w http.ResponseWriter, r *http.Request) error {
	object, p, err := k.podOf(r)
	if err != nil {
		return err
	}
	if p == nil {
		return fmt.Errorf("no container of pod %q really runs: %w", object.Name, errNotReal)
	}
	options, err := portforward.NewV4Options(r)
	if err == nil {
		portforward.ServePortForward(w, r, forwarder{p}, object.Name, string(object.UID), options, idleTime, creationTime, portforward.SupportedProtocols)
	}
	return err
}

// forwarder is a pod as the streaming library wants it.
type forwarder struct{ *pod }

func (f forwarder) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	conn, err := f.sandbox.Dial(ctx, net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err == nil {
		relay.Join(stream, conn)
	}
	return err
}
