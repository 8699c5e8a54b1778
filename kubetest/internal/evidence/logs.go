package evidence

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
)

const (
	// maxFollowed is how many logs are streamed. Further ones are fetched when their container ends, and at Stop.
	maxFollowed = 500
	maxFetches  = 32
)

// logs keeps what containers log, each in the file pods/NAMESPACE/POD_UID/CONTAINER.log.
type logs struct {
	server             *kube.Server
	redactor           *rundir.Redactor
	dir                string
	followers, fetches chan struct{} // a slot for each that is under way
	kept               atomic.Int64  // bytes in all files
	readers            sync.WaitGroup

	mu     sync.Mutex
	byPod  map[types.UID][]*containerLog // of the pods that are not gone
	err    error
	closed bool
}

func newLogs(server *kube.Server, redactor *rundir.Redactor, dir string) *logs {
	return &logs{
		server: server, redactor: redactor, dir: filepath.Join(dir, "pods"), byPod: map[types.UID][]*containerLog{},
		followers: make(chan struct{}, maxFollowed), fetches: make(chan struct{}, maxFetches),
	}
}

// containerLog is the log of all the runs of one container.
type containerLog struct {
	namespace, pod, name string
	file                 *logFile
	learnSecrets         func()

	// logs.mu guards these.
	state          containerState
	reading, stale bool
}

// containerState is what decides whether there is more to read.
type containerState struct {
	id              string
	restarts        int32
	running, ending bool
	gone            bool
}

// track sees to it that a pod's logs are read, and returns them. It does not wait for that.
func (l *logs) track(ctx context.Context, pod *corev1.Pod, deleted bool) []*containerLog {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.byPod[pod.UID]
	for _, status := range kube.ContainerStatuses(pod) {
		ran := status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
		if !ran || kube.ContainerSimulated(status) || l.closed {
			continue
		}
		var log *containerLog
		for _, known := range all {
			if known.name == status.Name {
				log = known
			}
		}
		if log == nil {
			log = l.newLog(ctx, pod, status.Name)
			all = append(all, log)
		}
		state := containerState{status.ContainerID, status.RestartCount, status.State.Running != nil, pod.DeletionTimestamp != nil, deleted}
		if state != log.state {
			log.state, log.stale = state, true
		}
		if log.stale && !log.reading {
			log.reading = true
			l.readers.Go(func() { l.keepReading(ctx, log) })
		}
	}
	if deleted {
		delete(l.byPod, pod.UID)
	} else if all != nil {
		l.byPod[pod.UID] = all
	}
	return all
}

func (l *logs) newLog(ctx context.Context, pod *corev1.Pod, container string) *containerLog {
	path := filepath.Join(l.dir, pod.Namespace, fmt.Sprintf("%s_%.8s", pod.Name[:min(len(pod.Name), 200)], pod.UID), container+".log")
	log := &containerLog{namespace: pod.Namespace, pod: pod.Name, name: container, file: newLogFile(path, l.redactor, &l.kept)}
	spec := pod.Spec.DeepCopy()
	log.learnSecrets = sync.OnceFunc(func() { learnPodSecrets(ctx, l.server, l.redactor, log.namespace, spec) })
	return log
}

// keepReading reads a log until its container has ended, and again if it was restarted meanwhile.
func (l *logs) keepReading(ctx context.Context, log *containerLog) {
	follow := false
	select {
	case l.followers <- struct{}{}:
		follow = true
		defer func() { <-l.followers }()
	default:
	}
	// A stream also ends when the API server or the node restarts.
	_ = backoff().Until(ctx, true, false, func(ctx context.Context) (done bool, _ error) {
		for again := false; ; again = true {
			l.mu.Lock()
			state, stale := log.state, log.stale
			log.stale = false
			log.reading = !state.gone && (stale || follow && state.running)
			reading := log.reading
			l.mu.Unlock()
			switch {
			case !reading || again && !stale:
				return !reading, nil
			case follow:
				l.read(ctx, log, true)
			case !state.running || state.ending:
				l.fetch(ctx, log)
			}
		}
	})
	l.fail(log.file.close())
}

// fetch reads what a container has logged until now.
func (l *logs) fetch(ctx context.Context, log *containerLog) {
	select {
	case l.fetches <- struct{}{}:
		defer func() { <-l.fetches }()
		l.read(ctx, log, false)
	case <-ctx.Done():
	}
}

// read adds to a log's file what it lacks. It asks for the current run before the previous one,
// so that a restart between the two requests makes it miss neither.
func (l *logs) read(ctx context.Context, log *containerLog, follow bool) {
	log.learnSecrets()
	pods := l.server.CoreV1().Pods(log.namespace)
	options := corev1.PodLogOptions{Container: log.name, Timestamps: true, SinceTime: log.file.since(), Follow: follow}
	current, err := pods.GetLogs(log.pod, &options).Stream(ctx)
	if err == nil {
		defer current.Close()
	}
	options.Previous, options.Follow = true, false
	if previous, err := pods.GetLogs(log.pod, &options).Stream(ctx); err == nil {
		l.fail(log.file.add(previous))
		previous.Close()
	}
	if err == nil {
		l.fail(log.file.add(current))
	}
}

func (l *logs) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
	}
}

// finish fetches the last lines of the containers that may have more, and begins no further log.
func (l *logs) finish(ctx context.Context) {
	var fetches errgroup.Group
	var open []*containerLog
	l.mu.Lock()
	l.closed = true
	for _, all := range l.byPod {
		for _, log := range all {
			if log.reading || log.state.running {
				open = append(open, log)
			}
		}
	}
	l.mu.Unlock()
	fetches.SetLimit(maxFetches)
	for _, log := range open {
		fetches.Go(func() error {
			l.read(ctx, log, false)
			return log.file.close()
		})
	}
	l.fail(errors.Join(fetches.Wait(), context.Cause(ctx)))
}

// close waits for the readers, whose context must have ended.
func (l *logs) close() error {
	l.readers.Wait()
	return l.err
}
