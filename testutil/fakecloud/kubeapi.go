package fakecloud

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
)

const ready = `"conditions": [{"type": "Ready", "status": "True"}]`

// kubeAPI answers the few questions that a deployer asks of a cluster whose nodes do not exist.
type kubeAPI struct {
	nodes      func() []string
	simulation *Simulation
}

func (k kubeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	at, s := r.URL.Path, k.simulation
	if r.Method != http.MethodGet {
		s.mu.Lock()
		s.applied = append(s.applied, fmt.Sprintf("%s %s %s", r.Method, at, body))
		s.mu.Unlock()
	}
	reply := ""
	switch {
	case at == "/api/v1/nodes":
		var items []string
		for _, name := range k.nodes() {
			items = append(items, k.node(name, false))
		}
		reply = `{"apiVersion": "v1", "kind": "NodeList", "items": [` + strings.Join(items, ",") + `]}`
	case strings.Contains(at, "/proxy/logs/") || strings.HasSuffix(at, "/log"):
		reply = "the log at " + at
	case strings.HasPrefix(at, "/api/v1/nodes/") && r.Method != http.MethodDelete:
		reply = k.node(path.Base(at), r.Method == http.MethodPatch)
	case strings.HasPrefix(at, "/api/v1/namespaces/kube-system/pods/"):
		reply = `{"apiVersion": "v1", "kind": "Pod", "status": {` + ready + `}}`
	case strings.Contains(at, "/deployments/") && r.Method == http.MethodGet:
		reply = `{"apiVersion": "apps/v1", "kind": "Deployment", "status": {"availableReplicas": 1}}`
	case s.Upstream != nil:
		if r.Method == http.MethodPatch { // it is shared, and is only to judge the manifests
			r.URL.RawQuery += "&dryRun=All"
		}
		s.Upstream.ServeHTTP(w, r)
		return
	case at == "/version":
		reply = `{"major": "1", "minor": "34", "gitVersion": "v1.34.3"}`
	default:
		reply = "{}"
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, reply)
}

// node plays the agent too: a replica that is asked to leave has left.
func (k kubeAPI) node(name string, asked bool) string {
	k.simulation.mu.Lock()
	defer k.simulation.mu.Unlock()
	leave := ""
	if m := k.simulation.machines[name]; m != nil {
		if m.leave = m.leave || asked; m.leave {
			leave = "done"
		}
	}
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "status": {%s}, "metadata": {"name": %q,
		"labels": {"node-role.kubernetes.io/control-plane": ""}, "annotations": {"kubetest.io/leave": %q}}}`, ready, name, leave)
}
