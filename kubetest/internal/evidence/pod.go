package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// pod is as much of a Pod as explains a failure.
type pod struct {
	Metadata metadata
	Status   struct {
		Phase, Reason, Message                   string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []container
	}
}

type condition struct{ Type, Status, Reason, Message string }

func findCondition(conditions []condition, kind string) condition {
	if i := slices.IndexFunc(conditions, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return conditions[i]
	}
	return condition{}
}

type container struct {
	Name, Image, ContainerID string
	RestartCount             int
	State, LastState         struct{ Waiting, Running, Terminated *stateDetail }
}

type stateDetail struct {
	Reason, Message string
	ExitCode        int
}

// hasLog reports whether the container has really run.
func (c container) hasLog() bool {
	return (c.State.Running != nil || c.State.Terminated != nil || c.LastState.Terminated != nil) && !c.simulated()
}

func (c container) simulated() bool { return strings.HasPrefix(c.ContainerID, "hollow://") }

func (p pod) containers() []container {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// isSystem reports whether a namespace belongs to the cluster or to an add-on, and not to the user.
func isSystem(namespace string) bool {
	return slices.Contains([]string{"kube-system", "kube-public", "kube-node-lease", "kube-flannel", "local-path-storage", "gmp-system"}, namespace)
}

// unready says why the pod is neither ready nor complete, as kubectl describe would.
func (p pod) unready() (events.UnreadyPod, bool) {
	ready := findCondition(p.Status.Conditions, "Ready")
	if ready.Status == "True" || p.Status.Phase == "Succeeded" {
		return events.UnreadyPod{}, false
	}
	because := func(reason, message string) (events.UnreadyPod, bool) {
		return events.UnreadyPod{Pod: p.Metadata.qualifiedName(), Reason: reason, Message: strings.TrimSpace(message)}, true
	}
	if scheduled := findCondition(p.Status.Conditions, "PodScheduled"); scheduled.Status == "False" {
		return because(scheduled.Reason, scheduled.Message)
	}
	if p.Status.Reason != "" {
		return because(p.Status.Reason, p.Status.Message)
	}
	starting := ""
	for _, c := range p.containers() {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastState.Terminated)
		switch {
		case waiting != nil && (waiting.Reason == "PodInitializing" || waiting.Reason == "ContainerCreating"):
			starting = waiting.Reason
		case waiting != nil && ended != nil:
			return because(waiting.Reason, fmt.Sprintf("container %s exited with %d (%s) and was restarted %d times. %s", c.Name, ended.ExitCode, ended.Reason, c.RestartCount, ended.Message))
		case waiting != nil:
			return because(waiting.Reason, cmp.Or(waiting.Message, "container "+c.Name+" waits"))
		case c.State.Terminated != nil && ended.ExitCode != 0:
			return because(ended.Reason, fmt.Sprintf("container %s exited with %d. %s", c.Name, ended.ExitCode, ended.Message))
		}
	}
	return because(cmp.Or(starting, ready.Reason, p.Status.Phase), ready.Message)
}
