package events

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Evidence is what the cluster and the run directory showed when a test or a step failed.
// Several events about one failure add up.
type Evidence struct {
	// Test and Attempt say which test failed. Without a Test, Step and Cluster name the step.
	Test    *Key   `json:"test,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Step    string `json:"step,omitempty"`
	Cluster string `json:"cluster,omitempty"`

	Warnings []Warning    `json:"warnings,omitempty"`
	Pods     []UnreadyPod `json:"pods,omitempty"`
	Logs     []LogTail    `json:"logs,omitempty"`
	// Files were written while the test ran. They are relative to the run directory.
	Files []string `json:"files,omitempty"`
	// LeftOut names the namespaces that are not shown, since another test that ran meanwhile may have made them.
	LeftOut []string `json:"leftOut,omitempty"`
}

// Waiting is what a cluster is waiting for now. It replaces the cluster's last one.
type Waiting struct {
	Cluster string
	Lines   []string // such as "pod shop/web: Unschedulable"
}

// Warning is a Kubernetes event of that type.
type Warning struct {
	Time    time.Time `json:"time"`
	Object  string    `json:"object"` // such as "Pod default/web"
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count,omitempty"`
}

func (w Warning) String() string {
	text := fmt.Sprintf("Warning %s on %s: %s", w.Reason, w.Object, w.Message)
	if w.Count > 1 {
		text += fmt.Sprintf(" (%d times)", w.Count)
	}
	return text
}

// UnreadyPod is a pod that was neither ready nor complete.
type UnreadyPod struct {
	Pod     string `json:"pod"` // NAMESPACE/NAME
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

func (p UnreadyPod) String() string {
	return strings.TrimSuffix(fmt.Sprintf("Pod %s was not ready: %s: %s", p.Pod, p.Reason, p.Message), ": ")
}

// LogTail is the end of what a container logged during a failure.
type LogTail struct {
	Pod       string `json:"pod"` // NAMESPACE/NAME
	Container string `json:"container"`
	Text      string `json:"text"`
	// Earlier says that it logged nothing then, and that Text is from before.
	Earlier bool `json:"earlier,omitempty"`
	// File has the whole log. It is relative to the run directory.
	File string `json:"file,omitempty"`
}

// with returns the findings of both, without saying whose they are. Either may be nil.
func (e *Evidence) with(more *Evidence) *Evidence {
	if more == nil {
		return e
	}
	e = cmp.Or(e, &Evidence{})
	return &Evidence{
		Warnings: slices.Concat(e.Warnings, more.Warnings), Pods: slices.Concat(e.Pods, more.Pods),
		Logs: slices.Concat(e.Logs, more.Logs), Files: slices.Concat(e.Files, more.Files), LeftOut: slices.Concat(e.LeftOut, more.LeftOut),
	}
}

// MaxListed is how many simulated containers a Simulation names, and how many waiting ones.
const MaxListed = 100

// Simulation lists the containers that did not really run. Several events add up.
type Simulation struct {
	// Simulated containers played a declared part.
	Simulated []Container `json:"simulated,omitempty"`
	// Waiting containers never started, because hollow nodes cannot run them.
	Waiting []Container `json:"waiting,omitempty"`
	// Started, in an event, takes containers off the list of those that wait.
	Started []Container `json:"started,omitempty"`
	// Tests, in an event, are those that get Test.Simulated.
	Tests []Key `json:"tests,omitempty"`
	// MoreSimulated and MoreWaiting count those beyond MaxListed.
	MoreSimulated int `json:"moreSimulated,omitempty"`
	MoreWaiting   int `json:"moreWaiting,omitempty"`
}

// Container is one container of a pod.
type Container struct {
	Variant string `json:"variant,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Pod     string `json:"pod"` // NAMESPACE/NAME
	Name    string `json:"name"`
	// Message names the container and its image, and says how it behaved, or why it waits and the remedies.
	Message string `json:"message"`
}

func (c Container) String() string {
	return strings.Join(strings.Fields(c.Variant+" "+c.Cluster+" "+c.Pod), " ") + ": " + c.Message
}

// SimulatedLines has a line for each simulated container, and one that counts the rest.
func (s Simulation) SimulatedLines() []string { return containerLines(s.Simulated, s.MoreSimulated) }

// WaitingLines has a line for each waiting container, and one that counts the rest.
func (s Simulation) WaitingLines() []string { return containerLines(s.Waiting, s.MoreWaiting) }

func containerLines(containers []Container, more int) (lines []string) {
	for _, c := range containers {
		lines = append(lines, c.String())
	}
	if more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more containers", more))
	}
	return lines
}

// StillWaiting returns those of the containers that s does not report as started.
func (s Simulation) StillWaiting(containers []Container) []Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c Container) bool {
		return slices.ContainsFunc(s.Started, func(started Container) bool { return started.Pod == c.Pod && started.Name == c.Name })
	})
}

// Empty reports whether s has nothing to tell.
func (s Simulation) Empty() bool {
	return len(s.Simulated)+len(s.Waiting)+len(s.Started)+len(s.Tests)+s.MoreSimulated+s.MoreWaiting == 0
}

func (s *Simulation) add(more Simulation, variant string) {
	list := func(to *[]Container, containers []Container) (unlisted int) {
		for _, c := range containers {
			switch c.Variant = cmp.Or(c.Variant, variant); {
			case slices.Contains(*to, c):
			case len(*to) < MaxListed:
				*to = append(*to, c)
			default:
				unlisted++
			}
		}
		return unlisted
	}
	s.Waiting = more.StillWaiting(s.Waiting)
	s.MoreSimulated += more.MoreSimulated + list(&s.Simulated, more.Simulated)
	s.MoreWaiting += more.MoreWaiting + list(&s.Waiting, more.Waiting)
}
