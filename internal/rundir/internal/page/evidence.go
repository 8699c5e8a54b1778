package page

import (
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// evidence is what explains a failure beyond its message, with its text made fit to show.
type evidence struct {
	Pods     []events.UnreadyPod `json:"pods,omitempty"`
	Warnings []warning           `json:"warnings,omitempty"`
	Logs     []events.LogTail    `json:"logs,omitempty"`
	Files    []file              `json:"files,omitempty"`
}

type warning struct {
	Time    string `json:"time"`
	Object  string `json:"object"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Count   int    `json:"count"`
}

type file struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

func newEvidence(found *events.Evidence, files []string) (e evidence) {
	if found != nil {
		for _, p := range found.Pods {
			e.Pods = append(e.Pods, events.UnreadyPod{Pod: plaintext.Line(p.Pod), Reason: plaintext.Line(p.Reason), Message: plaintext.Clean(p.Message)})
		}
		for _, w := range found.Warnings {
			e.Warnings = append(e.Warnings, warning{w.Time.UTC().Format("15:04:05"), plaintext.Line(w.Object), plaintext.Line(w.Reason), plaintext.Clean(w.Message), w.Count})
		}
		for _, l := range found.Logs {
			e.Logs = append(e.Logs, events.LogTail{Pod: plaintext.Line(l.Pod), Container: plaintext.Line(l.Container), Text: strings.TrimRight(plaintext.Clean(l.Text), "\n")})
		}
		files = append(files[:len(files):len(files)], found.Files...)
	}
	for _, name := range files {
		if url := link(name); url != "" {
			e.Files = append(e.Files, file{plaintext.Line(name), url})
		}
	}
	return e
}
