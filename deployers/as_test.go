package deployers

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/wire"
)

type plain struct{}

func (plain) Up(context.Context, Ref, Spec) (Cluster, error) { return Cluster{}, nil }
func (plain) Down(context.Context, Ref) error                { return nil }

// remote forwards some verbs, and notes what reaches it.
type remote struct {
	plain
	verbs    []wire.Verb
	refs     []Ref
	requests []request
}

func (r *remote) Forwards(_ Ref, verb wire.Verb) bool { return slices.Contains(r.verbs, verb) }

func (r *remote) Forward(_ context.Context, ref Ref, req request) (reply, error) {
	r.refs, r.requests = append(r.refs, ref), append(r.requests, req)
	return reply{Replicas: []control.Replica{{Name: "a"}}, Disk: control.Disk{Exists: true}}, nil
}

type lister struct{ plain }

func (lister) ListResources(_ context.Context, ref Ref) ([]string, error) {
	return []string{ref.Deployment}, nil
}
func (lister) Attach(context.Context, Ref, Spec) (Cluster, error) { return Cluster{}, nil }

// outer wraps the base that its option names.
type outer map[string]Deployer

func (o outer) Unwrap(ref Ref) (Deployer, Ref, error) {
	ref.Deployment = ref.Options["base"]
	return o[ref.Deployment], ref, nil
}

func TestAnAbilityNeedsAllItsVerbs(t *testing.T) {
	d := &remote{verbs: []wire.Verb{wire.VerbResize, wire.VerbStopNode}}
	if _, ok := As[Resizer](d, Ref{}); !ok {
		t.Error("it cannot resize")
	}
	if _, ok := As[NodeStopper](d, Ref{}); ok {
		t.Error("it may stop a node that it cannot start")
	}
	if _, ok := As[Watcher](d, Ref{}); ok {
		t.Error("it has an interface that has no verbs")
	}
}

func TestAWrapperHasWhatItsChosenBaseHas(t *testing.T) {
	d := outer{"lister": lister{}, "plain": plain{}}
	ref := Ref{Deployment: "outer", Options: Options{"base": "lister"}}
	able, ok := As[ResourceLister](d, ref)
	if !ok {
		t.Fatal("it cannot list resources")
	}
	if seen, err := able.ListResources(t.Context(), ref); err != nil || !slices.Equal(seen, []string{"lister"}) {
		t.Errorf("the base saw the deployment %q (%v)", seen, err)
	}
	if _, ok := As[Attacher](d, ref); ok {
		t.Error("it would attach to the base alone")
	}
	if _, ok := As[ResourceLister](d, Ref{Options: Options{"base": "plain"}}); ok {
		t.Error("it claims what only another base has")
	}
}

// A request becomes a method call and a request again twice: in the wrapper and in its base.
func TestEveryVerbPassesThroughAWrapperUnchanged(t *testing.T) {
	body := func(arg any) json.RawMessage {
		data, err := json.Marshal(arg)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	examples := map[wire.Verb]request{
		wire.VerbResize: {Nodes: 7}, wire.VerbStopNode: {Node: "a"}, wire.VerbStartNode: {Node: "b"},
		wire.VerbStopComponent: {Name: "c"}, wire.VerbStartComponent: {Name: "d"},
		wire.VerbStopMember: {Name: "e"}, wire.VerbStartMember: {Name: "f"},
		wire.VerbReplicas: {}, wire.VerbAddReplica: {Zone: "g"}, wire.VerbRemoveReplica: {Name: "h"},
		wire.VerbDisk: {Name: "i"}, wire.VerbDetachDisk: {Name: "j", Node: "k"},
		wire.VerbSetExpiry:    {Body: body(time.Unix(1e9, 0).UTC())},
		wire.VerbUpgrade:      {Body: body(Upgrade{Spec: Spec{Version: "v1.34.3"}, ControlPlaneOnly: true})},
		wire.VerbSimulate:     {Body: body(Simulation{All: true})},
		wire.VerbUseKubeProxy: {Name: "/kube-proxy"},
		wire.VerbLoadImages:   {Body: body([]Image{{Name: "l"}})},
	}
	var all []wire.Verb
	for _, v := range verbs() {
		all = append(all, v.name)
	}
	for _, name := range all {
		want, ok := examples[name]
		if !ok {
			t.Fatalf("the verb %s has no example", name)
		}
		want.Verb = name
		base := &remote{verbs: all}
		_, err := Handler(Ref{Options: Options{"base": "remote"}}, Cluster{}, outer{"remote": base})(t.Context(), want)
		if err != nil || !reflect.DeepEqual(base.requests, []request{want}) || base.refs[0].Deployment != "remote" {
			t.Errorf("%s: the base got %+v for %+v (%v)", name, base.requests, base.refs, err)
		}
	}
}

func TestOnlyAPlannedUpgradeIsOfferedToSuites(t *testing.T) {
	run := request{Verb: wire.VerbRunUpgrade}
	if _, err := Handler(Ref{}, Cluster{})(t.Context(), run); err == nil {
		t.Error("an upgrade to no version succeeded")
	}
	ran := false
	handle := Handler(Ref{}, Cluster{}, PlannedUpgrade{Version: "v1.34.3", Run: func(context.Context) error { ran = true; return nil }})
	answer, _ := handle(t.Context(), request{Verb: wire.VerbInfo})
	if _, stated := answer.Info.Feature(control.Upgrade); !stated || answer.Info.Upgrade.Version != "v1.34.3" {
		t.Errorf("Info is %+v", answer.Info)
	}
	if _, err := handle(t.Context(), run); err != nil || !ran {
		t.Errorf("ran: %t, %v", ran, err)
	}
}
