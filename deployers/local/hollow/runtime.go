package hollow

import (
	"context"
	"errors"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// Runtime really runs the containers of the images that it was given or pulls; all others are
// simulated or wait. The fleet decides when a container starts, is probed and
// stops. A context limits its call, never the life of what the call made.
type Runtime interface {
	// ImageID returns the ID of the image that a container names, if the runtime was given it.
	ImageID(image string) (id string, found bool)
	// Pulls says whether it pulls other images, and HasPulled whether it has one of them.
	Pulls() bool
	HasPulled(image string) bool
	// Pull asks an image's registry for it, with the pod's secrets. It ends early only with the runtime.
	Pull(pod *corev1.Pod, image string) (size int64, err error)
	// NewSandbox sets up a pod's namespaces and volumes. The pod's status has its addresses.
	// An error is reported as the event FailedMount, and the call is repeated.
	NewSandbox(ctx context.Context, pod *corev1.Pod, node *corev1.Node) (Sandbox, error)
}

// Sandbox is what the real containers of one pod share. Its methods are called one at a time.
type Sandbox interface {
	// Update is given the pod whenever it may have changed, for the downward API.
	Update(ctx context.Context, pod *corev1.Pod) error
	// Start runs a container, which has been restarted so many times. An error that wraps
	// ErrConfig makes it wait; any other counts as a run that ended with StartError.
	Start(ctx context.Context, container *corev1.Container, restarts int32) (Container, error)
	// ImageID is that of the image which the pod got under a name, and keeps whatever is loaded later.
	ImageID(image string) string
	// Stop frees all but the logs of a pod that has finished. It is repeatable, and only Close follows it.
	Stop() error
	// Close kills what still runs and removes the pod's files and logs. It is
	// called once the pod is deleted, its node is removed or the fleet ends.
	Close() error
}

// ErrConfig marks a container that cannot be created as it is specified, such
// as one with runAsNonRoot whose image runs as root.
var ErrConfig = errors.New("invalid container configuration")

// ErrHTTPStatus marks an answer whose status fails a probe. A hook needs only an answer.
var ErrHTTPStatus = errors.New("HTTP probe failed with statuscode")

// Container is one run of a real container. Its methods are called concurrently.
type Container interface {
	// Wait blocks until the container has ended. It is called once.
	Wait() Exit
	// Signal sends SIGTERM, for which the image's own stop signal may stand, or SIGKILL.
	Signal(signal syscall.Signal)
	// Probe tries an exec, httpGet, tcpSocket or grpc action once, until ctx ends.
	// Lifecycle hooks come through here too. The error's text goes into an event.
	Probe(ctx context.Context, action corev1.ProbeHandler) error
}

// Exit is how a container ended.
type Exit struct {
	// Code is 128 plus the signal's number for a container that was killed.
	Code int32
	// Message is the termination message.
	Message string
}

// UseRuntime must be called before Run.
func (f *Fleet) UseRuntime(runtime Runtime) { f.runtime = runtime }
