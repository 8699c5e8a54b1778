package apply

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (p project) asGuest() project {
	p = p.anotherRun()
	p.Shared = true
	return p
}

func (p project) removeAll() {
	p.t.Helper()
	check(p.t, p.RemoveExcept(p.t.Context(), nil))
}

func barePod(of string) string {
	return "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: NS}, " +
		"spec: {containers: [{name: c, image: simulated, args: [" + of + "]}]}}"
}

func (p project) theirs() {
	p = p.asGuest()
	ctx := p.t.Context()
	p.apply(settingsOf("replaced", "") + barePod("us")) // which also waits for the namespace's account
	p.kubectl(barePod("them")+settingsOf("replaced", ""), "replace", "--force", "--filename=-")
	p.kubectl(settingsOf("same", "a: x")+settingsOf("other", "a: x"), "create", "--filename=-")
	same := p.read(ownMaps + "same")

	err := p.try(settingsOf("new", "")+settingsOf("same", "a: x")+settingsOf("other", "a: z")+barePod("us"), patience)
	p.expectIn(err, "ConfigMap NS/other: it is not ours", "Pod NS/db: it is not ours", "adopt: true")
	if events.ClassOf(err, "") != events.Usage || strings.Contains(err.Error(), "same") {
		p.t.Errorf("got %v", err)
	}
	p.expect(ownMaps+"new", "not found")
	p.expectIn(p.step(ctx, Step{Name: "pod", Adopt: true}, barePod("us")), "pod updates may not change")

	p.expectIn(p.step(ctx, Step{Name: "refused"}, strings.Replace(settingsOf("later", ""), " data", " dta", 1)), "dta")
	p.kubectl(settingsOf("later", ""), "create", "--filename=-")
	check(p.t, p.step(ctx, Step{Name: "same"}, settingsOf("same", "a: x")))
	p.removeAll()
	p.expect(ownMaps+"same", same)
	p.expect(ownMaps+"later", `"uid"`)
	p.expect(ownMaps+"replaced", `"uid"`)
	p.expect("/api/v1/namespaces/NS/pods/db", `"args":["them"]`)
}

func (p project) adoption() {
	ctx, first, second := p.t.Context(), p.asGuest(), p.asGuest()
	secret := func(data string) string {
		return "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: NS}, stringData: {" + data + "}}"
	}
	theirs := secret("password: theirs") + workload("Deployment", "app", "replicas: 2", "", "image: 'simulated:1'")
	p.kubectl(ownNamespace+"---"+theirs, "apply", "--server-side", "--field-manager=them", "--filename=-")
	ours := workload("Deployment", "app", "replicas: 1", "", "image: 'simulated:2', env: [{name: A, value: a}]")
	check(p.t, first.step(ctx, Step{Name: "m", Adopt: true}, secret("password: first")+ours))
	check(p.t, first.step(ctx, Step{Name: "m", Adopt: true}, secret("password: ours, added: x")+ours))
	check(p.t, second.step(ctx, Step{Name: "m", Adopt: true}, secret("password: ours, added: x")+ours))
	p.kubectl("", "label", "--namespace=NS", "secret/db", "meanwhile=theirs")
	first.removeAll()
	p.expect("/api/v1/namespaces/NS/secrets/db", `"password":"b3Vycw=="`)
	second.removeAll()
	now := p.kubectl("", "get", "--namespace=NS", "secrets,deployments", "--output=json")
	for text, want := range map[string]bool{
		"dGhlaXJz": true, "meanwhile": true, "simulated:1": true, "added": false, "kubetest": false, `"env"`: false,
	} {
		if strings.Contains(now, text) != want {
			p.t.Errorf("want it %t that %q is in: %s", want, text, now)
		}
	}
	p.kubectl(strings.ReplaceAll(theirs, "simulated:1", "simulated:3"), "apply", "--server-side", "--field-manager=them", "--filename=-")
}

func (p project) twoRuns() {
	ctx, first, second, third := p.t.Context(), p.asGuest(), p.asGuest(), p.asGuest()
	step := Step{Name: "m", Namespace: p.namespace}
	check(p.t, first.step(ctx, step, settingsOf("both", "a: x")+settingsOf("first", "")))
	check(p.t, second.step(ctx, Step{Name: "m"}, settingsOf("both", "a: x")))
	p.expectIn(third.step(ctx, step, settingsOf("both", "a: z")), "another run holds it")
	first.removeAll()
	p.expect(ownMaps+"first", "not found")
	p.expect(ownMaps+"both", `"data":{"a":"x"}`)
	second.removeAll()
	p.expect("/api/v1/namespaces/NS", "not found")
}

func (p project) stays() {
	p = p.asGuest()
	claims := "volumeClaimTemplates: [{metadata: {name: data}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	check(p.t, p.step(p.t.Context(), Step{Name: "crd", Namespace: p.namespace}, widgets))
	check(p.t, p.step(p.t.Context(), Step{Name: "m", NoWait: true}, workload("StatefulSet", "set", claims, "", "image: simulated")))
	p.kubectl(`{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: theirs, namespace: NS}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-set-7, namespace: NS},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, "create", "--filename=-")
	p.kubectl("", "wait", "--namespace=NS", "--for=create", "--timeout=3m", "pvc/data-set-0")
	p.removeAll()
	p.expectSaid("widgets.NS.example.com stays, since it holds objects that kubetest did not apply: Widget NS/theirs")
	p.expectSaid("Namespace NS stays")
	left := p.kubectl("", "get", "--namespace=NS", "--output=name", "widgets.NS.example.com,pvc,statefulsets,pods")
	if left != p.named("widget.NS.example.com/theirs\npersistentvolumeclaim/data-set-7\n") {
		p.t.Errorf("what is left is %q", left)
	}
}

// oldRecord has c70f5ac's file for a Namespace, a ConfigMap that it made, and one that the server refused.
func (p project) oldRecord() {
	p = p.asGuest()
	old, err := os.ReadFile("testdata/c70f5ac/applied.json")
	check(p.t, err)
	write(p.t, p.StateDir+"/applied.json", strings.ReplaceAll(string(old), "shop", p.namespace))
	p.kubectl(ownNamespace+settingsOf("made", ""), "apply", "--server-side", "--field-manager=kubetest", "--filename=-")
	p.kubectl(settingsOf("refused", ""), "create", "--filename=-")
	if got, err := Namespaces(p.StateDir); err != nil || fmt.Sprint(got) != p.named("[NS]") {
		p.t.Errorf("the namespaces are %v, %v", got, err)
	}
	p.removeAll()
	p.expect(ownMaps+"made", "not found")
	p.expect(ownMaps+"refused", `"uid"`)
}

// killed calls work with a run that dies as the server handles its nth request: it never gets that answer, and
// its record stays as it then was.
func (p project) killed(n int64, work func(context.Context, project)) {
	config, err := kube.Config(p.Kubeconfig)
	check(p.t, err)
	transport, err := rest.TransportFor(config)
	check(p.t, err)
	target, err := url.Parse(config.Host)
	check(p.t, err)
	ctx, kill := context.WithCancel(p.t.Context())
	defer kill()
	var left atomic.Int64
	var atDeath []byte
	var alive sync.RWMutex
	left.Store(n)
	proxy := &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch remaining := left.Add(-1); {
		case remaining > 0:
			alive.RLock()
			defer alive.RUnlock()
			proxy.ServeHTTP(w, r.WithContext(context.WithoutCancel(r.Context())))
		case remaining == 0:
			alive.Lock()
			defer alive.Unlock()
			proxy.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
			atDeath, _ = os.ReadFile(store(p.StateDir).file())
			kill()
			fallthrough
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	p.Kubeconfig = p.StateDir + "/doomed"
	check(p.t, clientcmd.WriteToFile(api.Config{
		CurrentContext: "c", Contexts: map[string]*api.Context{"c": {Cluster: "c"}},
		Clusters: map[string]*api.Cluster{"c": {Server: server.URL}},
	}, p.Kubeconfig))
	work(ctx, p)
	server.Close()
	if atDeath != nil {
		write(p.t, store(p.StateDir).file(), string(atDeath))
	}
}

// bystander has runs apply, share, adopt and remove at once, and die at random requests.
func (p project) bystander() {
	var theirs string
	for i := range 3 {
		theirs += settingsOf(fmt.Sprint("theirs-", i), "owner: them")
	}
	p.kubectl(ownNamespace+theirs, "create", "--filename=-")
	p.kubectl("", "wait", "--namespace=NS", "--for=create", "--timeout=3m", "configmap/"+rootCA)
	snapshot := func() string {
		return p.kubectl("", "get", "--namespace=NS", "configmaps,secrets",
			`--output=jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.metadata.annotations} {.data}{"\n"}{end}`)
	}
	before := snapshot()
	for seed := range uint64(*bystanderRounds) {
		var running sync.WaitGroup
		for i := range uint64(3) {
			random, run := rand.New(rand.NewPCG(seed, i)), p.asGuest()
			run.Dir = p.t.TempDir()
			running.Go(func() {
				for range 1 + random.IntN(3) {
					var manifests string
					for _, name := range []string{"theirs-0", "theirs-1", "theirs-2", "ours-0", "ours-1", "ours-2"} {
						if random.IntN(2) == 0 {
							manifests += settingsOf(name, "owner: "+[]string{"them", "us", "us", "us", "us", "variant"}[random.IntN(6)])
						}
					}
					step := Step{Name: fmt.Sprint("step", random.IntN(2)), Adopt: random.IntN(4) > 0}
					run.killed(1+random.Int64N(50), func(ctx context.Context, run project) { _ = run.step(ctx, step, manifests) })
				}
				run.killed(1+random.Int64N(20), func(ctx context.Context, run project) { _ = run.RemoveExcept(ctx, nil) })
				if err := run.RemoveExcept(p.t.Context(), nil); err != nil {
					p.t.Errorf("seed %d: %v", seed, err)
				}
			})
		}
		running.Wait()
		if after := snapshot(); after != before {
			p.t.Fatalf("seed %d: the namespace held\n%s\nand now holds\n%s", seed, before, after)
		}
	}
}

var bystanderRounds = flag.Int("bystander-rounds", 10, "how many seeds the test with a bystander tries")

// An object that goes between our reading and our patch has changed like any other, and is not left behind.
func patchOfWhatIsGone(p project) {
	ctx, at := p.t.Context(), coreAddress("ConfigMap", "default", "brief")
	p.kubectl("", "create", "configmap", "brief", "--namespace=default")
	s, err := p.connect()
	check(p.t, err)
	live, err := s.get(ctx, at)
	check(p.t, err)
	check(p.t, s.delete(ctx, at, live.GetUID(), ""))
	if _, err := s.patch(ctx, at, live, noChange(), metadataPatch{}); !apierrors.IsConflict(err) {
		p.t.Errorf("got %v, want a conflict", err)
	}
}
