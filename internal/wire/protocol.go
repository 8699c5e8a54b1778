// Package wire is the runner's end of package control. The same requests
// carry an ability on to whatever has it, such as a daemon or a plugin.
package wire

import (
	"encoding/json"

	"github.com/kubetest/kubetest/deployers/control"
)

// endpoint is the protocol's version. Within one, verbs and fields are only ever added:
// a suite and a runner may come from different releases.
const endpoint = "/v1"

// Verb names a request. One that the runner does not know is errors.ErrUnsupported.
type Verb string

// The verbs of the protocol.
const (
	VerbInfo           Verb = "info"
	VerbProgress       Verb = "progress"
	VerbResize         Verb = "resize"
	VerbReplicas       Verb = "replicas"
	VerbAddReplica     Verb = "add-replica"
	VerbRemoveReplica  Verb = "remove-replica"
	VerbStopNode       Verb = "stop-node"
	VerbStartNode      Verb = "start-node"
	VerbStopComponent  Verb = "stop-component"
	VerbStartComponent Verb = "start-component"
	VerbStopMember     Verb = "stop-member"
	VerbStartMember    Verb = "start-member"
	VerbDisk           Verb = "disk"
	VerbDetachDisk     Verb = "detach-disk"
	VerbRunUpgrade     Verb = "run-upgrade"

	// These pass between the runner and a deployer only.
	VerbUpgrade      Verb = "upgrade"
	VerbLoadImages   Verb = "load-images"
	VerbSetExpiry    Verb = "set-expiry"
	VerbSimulate     Verb = "simulate"
	VerbUseKubeProxy Verb = "use-kube-proxy"
)

// Request is a verb and the fields that it uses.
type Request struct {
	Verb     Verb              `json:"verb"`
	Name     string            `json:"name,omitempty"` // a replica, component, member or volume handle
	Node     string            `json:"node,omitempty"`
	Zone     string            `json:"zone,omitempty"`
	Nodes    int               `json:"nodes,omitempty"`
	Progress *control.Progress `json:"progress,omitempty"`
	// Body holds an argument whose type belongs to package deployers.
	Body json.RawMessage `json:"body,omitempty"`
}

// Reply holds the field that the request's verb asks for.
type Reply struct {
	Info     control.Info      `json:"info,omitzero"`
	Replicas []control.Replica `json:"replicas,omitempty"`
	Disk     control.Disk      `json:"disk,omitzero"`
}
