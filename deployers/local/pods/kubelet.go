package pods

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/internal/pki"
)

const kubeletPort = 10250

// kubelet is the server of every node, for logs, exec, attach and port forwarding. It
// has no port, and so needs no authentication: only Runtime.Dial leads to it.
type kubelet struct {
	runtime *Runtime
	server  *http.Server
	conns   chan net.Conn
	life    context.Context
	end     context.CancelFunc
}

func newKubelet(runtime *Runtime) (*kubelet, error) {
	own, err := pki.NewAuthority("kubelet") // signed by itself, as under kubeadm
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(own.Cert, own.Key)
	if err != nil {
		return nil, err
	}
	k := &kubelet{runtime: runtime, conns: make(chan net.Conn)}
	k.life, k.end = context.WithCancel(context.Background())
	routes := http.NewServeMux()
	routes.Handle("/containerLogs/{namespace}/{pod}/{container}", refusing(k.serveAnyLog))
	routes.Handle("/exec/{namespace}/{pod}/{container}", refusing(k.serveExec))
	routes.Handle("/attach/{namespace}/{pod}/{container}", refusing(k.serveAttach))
	routes.Handle("/portForward/{namespace}/{pod}", refusing(k.servePortForward))
	routes.Handle("/", refusing(func(http.ResponseWriter, *http.Request) error { return errNotReal }))
	k.server = &http.Server{
		Handler: routes, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return k.life },
	}
	go func() {
		_ = k.server.Serve(tls.NewListener(k, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}()
	return k, nil
}

// serveAnyLog gives a simulated container a log of one line that says so, since tools such as helm test --logs fail without one.
func (k *kubelet) serveAnyLog(w http.ResponseWriter, r *http.Request) error {
	err := k.serveLogs(w, r)
	if errors.Is(err, errNotReal) {
		_, err = fmt.Fprintln(w, "kubetest:", err)
	}
	return err
}

// refusing answers an error with the one status whose text the API server passes on as it is.
func refusing(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprint(w, err)
		}
	}
}

func (k *kubelet) dial(ctx context.Context) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case k.conns <- server:
		return client, nil
	case <-k.life.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Accept, Addr and Close make the kubelet its own net.Listener.
func (k *kubelet) Accept() (net.Conn, error) {
	select {
	case conn := <-k.conns:
		return conn, nil
	case <-k.life.Done():
		return nil, net.ErrClosed
	}
}

func (k *kubelet) Addr() net.Addr { return &net.TCPAddr{Port: kubeletPort} }

func (k *kubelet) Close() error {
	k.end()
	return nil
}

func (k *kubelet) close() {
	k.end()
	_ = k.server.Close()
}

// podOf returns the pod that a request names, as the API has it and, if it has real containers, as it runs.
func (k *kubelet) podOf(r *http.Request) (*corev1.Pod, *pod, error) {
	object, err := k.runtime.config.Client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	return object, k.runtime.pod(object.UID), nil
}

// containerOf returns the run of a container that its status shows, or the one of its last termination.
func (k *kubelet) containerOf(r *http.Request, previous bool) (*container, error) {
	object, p, err := k.podOf(r)
	if err != nil {
		return nil, err
	}
	name := r.PathValue("container")
	who := fmt.Sprintf("container %q in pod %q", name, object.Name)
	statuses := slices.Concat(object.Status.InitContainerStatuses,
		object.Status.ContainerStatuses, object.Status.EphemeralContainerStatuses)
	at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name })
	if at < 0 {
		return nil, fmt.Errorf("%s is not available", who)
	}
	status := statuses[at]
	restarts, waiting := status.RestartCount, status.State.Waiting
	switch ranBefore := status.LastTerminationState.Terminated != nil; {
	case previous && !ranBefore:
		return nil, fmt.Errorf("previous terminated %s not found", who)
	case waiting != nil && !ranBefore:
		return nil, fmt.Errorf("%s is waiting to start: %s", who, waiting.Reason)
	case previous && waiting == nil:
		restarts--
	}
	if p != nil {
		if c := p.run(name, restarts); c != nil {
			return c, nil
		}
	}
	return nil, fmt.Errorf("%s is simulated: %w", who, errNotReal)
}
