package deployers

// Simulation says how the containers behave that hollow nodes cannot run.
type Simulation struct {
	// All simulates every container that no rule matches.
	All bool `json:"all,omitempty"`
}
