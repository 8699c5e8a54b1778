package control

import "encoding/json"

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
	VerbUpgrade    Verb = "upgrade"
	VerbLoadImages Verb = "load-images"
	VerbSetExpiry  Verb = "set-expiry"
	VerbSimulate   Verb = "simulate"
)

// Request is a verb and the fields that it uses.
type Request struct {
	Verb     Verb      `json:"verb"`
	Name     string    `json:"name,omitempty"` // a replica, component, member or volume handle
	Node     string    `json:"node,omitempty"`
	Zone     string    `json:"zone,omitempty"`
	Nodes    int       `json:"nodes,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
	// Body holds an argument whose type belongs to package deployers.
	Body json.RawMessage `json:"body,omitempty"`
}

// Reply holds the field that the request's verb asks for.
type Reply struct {
	Info     Info      `json:"info,omitzero"`
	Replicas []Replica `json:"replicas,omitempty"`
	Disk     Disk      `json:"disk,omitzero"`
}

// Progress tells the runner that a spec has begun or ended. Ginkgo reports only
// at the end of a suite, so this is what remains if the suite is killed.
type Progress struct {
	Ended bool `json:"ended"`
	// Report is the spec's Ginkgo types.SpecReport, as JSON.
	Report []byte `json:"report"`
}

// MeasurementEntry is the name of a Ginkgo report entry whose value is a Measurement.
const MeasurementEntry = "kubetest-measurement"

// Measurement is a figure that a spec took, for the reports.
type Measurement struct {
	// Name is what was measured. Measurements named "GROUP/ITEM" are charted together.
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
	// Limit, if not zero, is the value that the spec allows.
	Limit float64 `json:"limit,omitempty"`
}
