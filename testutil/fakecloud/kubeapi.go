package fakecloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	systemPods    = "/api/v1/namespaces/kube-system/pods"
	kubeadmConfig = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
)

// kubeAPI answers the few questions that a deployer asks of a cluster whose nodes do not exist.
type kubeAPI struct {
	// nodes returns the version of each.
	nodes      func() map[string]string
	simulation *Simulation

	mu        sync.Mutex
	images    map[string][]string // by workload
	left      map[string]bool     // the replicas that have left etcd
	evicted   map[string]bool     // the nodes whose one pod is gone
	configMap object
}

func newKubeAPI(s *Simulation, nodes func() map[string]string) *kubeAPI {
	return &kubeAPI{simulation: s, nodes: nodes, images: map[string][]string{}, left: map[string]bool{}, evicted: map[string]bool{}}
}

func (k *kubeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	at, s := r.URL.Path, k.simulation
	if r.Method != http.MethodGet {
		s.note(fmt.Sprintf("%s %s %s", r.Method, at, body))
	}
	if strings.Contains(at, "/proxy/logs/") || strings.HasSuffix(at, "/log") {
		fmt.Fprint(w, "the log at "+r.URL.RequestURI())
		return
	}
	reply := k.answer(r, body)
	if reply == nil && s.control != nil {
		reply = s.control(slices.Collect(maps.Keys(k.nodes())), r)
	}
	switch {
	case reply != nil:
	case s.Upstream != nil:
		if r.Method == http.MethodPatch { // it is shared, and is only to judge the manifests
			r.URL.RawQuery += "&dryRun=All"
		}
		s.Upstream.ServeHTTP(w, r)
		return
	case at == "/version":
		// Replicas are upgraded first, so the newest node's is theirs.
		reply = object{"gitVersion": cmp.Or(slices.Max(append(slices.Collect(maps.Values(k.nodes())), "")), "v1.34.3")}
	default:
		reply = object{}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, reply)
}

// answer returns nil for what a real API server could answer.
func (k *kubeAPI) answer(r *http.Request, body []byte) object {
	nodes := k.nodes()
	k.mu.Lock()
	defer k.mu.Unlock()
	at, name := r.URL.Path, path.Base(r.URL.Path)
	switch {
	case at == "/api/v1/nodes":
		var items []any
		for name, version := range nodes {
			items = append(items, k.node(name, version))
		}
		return object{"items": items}
	case strings.HasPrefix(at, "/api/v1/nodes/") && r.Method != http.MethodDelete:
		// It plays the agent too: a replica that is asked to leave has left.
		k.left[name] = k.left[name] || bytes.Contains(body, []byte("kubetest.io/leave"))
		return k.node(name, nodes[name])
	case at == systemPods:
		return object{"items": k.pods(slices.Sorted(maps.Keys(nodes)))}
	case strings.HasPrefix(at, systemPods):
		return object{"status": object{"conditions": ready()}}
	case at == "/api/v1/pods":
		if node := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "spec.nodeName="); !k.evicted[node] {
			return object{"items": []any{object{"metadata": object{"namespace": "default", "name": node}}}}
		}
		return object{}
	case name == "eviction":
		k.evicted[path.Base(path.Dir(at))] = true
		return object{}
	case at == kubeadmConfig:
		return k.config(r.Method, body, nodes)
	case strings.HasPrefix(at, "/apis/apps/") && r.Method == http.MethodGet:
		available := 1
		if slices.ContainsFunc(k.images[name], func(image string) bool { return k.trouble(name, image) != nil }) {
			available = 0
		}
		return object{"status": object{"replicas": 1, "updatedReplicas": 1, "availableReplicas": available,
			"desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": available}}
	case strings.HasPrefix(at, "/apis/apps/"):
		k.images[name] = nil
		for _, match := range regexp.MustCompile(`image: (\S+)`).FindAllSubmatch(body, -1) {
			k.images[name] = append(k.images[name], string(match[1]))
		}
	}
	return nil
}

func ready() []any { return []any{object{"type": "Ready", "status": "True"}} }

func (k *kubeAPI) node(name, version string) object {
	return object{
		"status": object{"conditions": ready(), "nodeInfo": object{"kubeletVersion": version}},
		"metadata": object{
			"name": name, "labels": object{"node-role.kubernetes.io/control-plane": ""},
			"annotations": object{"kubetest.io/leave": map[bool]string{true: "done"}[k.left[name]]},
		},
	}
}

// config keeps what kubeadm init stored, which decides the version of a replica that joins.
func (k *kubeAPI) config(method string, body []byte, nodes map[string]string) object {
	if method == http.MethodPut {
		_ = json.Unmarshal(body, &k.configMap) // client-go wrote it
	} else if k.configMap == nil {
		k.configMap = object{"metadata": object{"name": "kubeadm-config"}, "data": object{
			"ClusterConfiguration": "clusterName: kept\nkind: ClusterConfiguration\nkubernetesVersion: " +
				slices.Min(slices.Collect(maps.Values(nodes))) + "\n",
		}}
	}
	return k.configMap
}

// pods returns one pod of each workload, on the first node.
func (k *kubeAPI) pods(nodes []string) (pods []any) {
	for _, name := range slices.Sorted(maps.Keys(k.images)) {
		var statuses []any
		for i, image := range k.images[name] {
			status := object{"name": fmt.Sprint("c", i), "image": image}
			maps.Copy(status, k.trouble(name, image))
			statuses = append(statuses, status)
		}
		if len(nodes) > 0 {
			pods = append(pods, object{
				"metadata": object{"name": name + "-abcde", "labels": object{"k8s-app": name}},
				"spec":     object{"nodeName": nodes[0]}, "status": object{"containerStatuses": statuses},
			})
		}
	}
	return pods
}

// trouble returns the status of a container that does not run.
func (k *kubeAPI) trouble(workload, image string) object {
	waiting := func(reason, message string) object {
		return object{"waiting": object{"reason": reason, "message": message}}
	}
	switch reason := k.simulation.failure(workload); {
	case !published(image) || reason == "ImagePullBackOff":
		return object{"state": waiting("ImagePullBackOff", "Back-off pulling image "+image+": not found")}
	case reason != "":
		return object{
			"state": waiting(reason, "back-off 2m40s"), "restartCount": 5, "lastState": object{"terminated": object{"exitCode": 255}},
		}
	}
	return nil
}
