package kubemark

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers/local/hollow"
)

// The server goes on listing deleted nodes, as one does while finalizers hold them.
func TestANodeThatRegistersDuringTheRemovalIsRemovedToo(t *testing.T) {
	fleet := hollow.Config{Prefix: "hollow"}
	var mu sync.Mutex
	var deleted []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var answer any = struct{}{}
		if r.Method == http.MethodDelete {
			deleted = append(deleted, path.Base(r.URL.Path))
		} else if path.Base(r.URL.Path) == "nodes" {
			var list corev1.NodeList
			for number := range 2 + min(1, len(deleted)) {
				list.Items = append(list.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fleet.Name(number)}})
			}
			answer = list
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	err := removeNodes(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), fleet, 1)
	server.Close()
	if want := []string{fleet.Name(1), fleet.Name(2)}; err != nil || !slices.Equal(deleted, want) {
		t.Errorf("deleted %v, %v; want %v", deleted, err, want)
	}
}
