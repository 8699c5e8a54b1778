package control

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
