package deployers

// UpstreamSimulation declares the containers of Kubernetes' own e2e.test, whose pods carry no annotation of ours.
func UpstreamSimulation() Simulation {
	return Simulation{All: true}
}
