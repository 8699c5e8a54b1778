package deployers

// UpstreamSimulation declares the containers of Kubernetes' own e2e.test, whose pods carry no
// annotation of ours. The commands and images are those of its fixtures.
func UpstreamSimulation() Simulation {
	failure := new(int32(1))
	rules := []SimulationRule{
		{Command: "/bin/false", Exit: failure},
		{Command: "/bin/sh -c exit 1", Exit: failure},
		{Command: "*while true; do sleep *; done", Forever: true},
		{Image: "*:nonexistent", Waiting: "ImagePullBackOff"},
		{Image: "*:non-existent", Waiting: "ImagePullBackOff"},
		{Image: "webserver:404", Waiting: "ImagePullBackOff"},
	}
	for _, odd := range []string{"*1", "*3", "*5", "*7", "*9"} {
		rules = append(rules, SimulationRule{
			Command: "*if [ $(expr ${JOB_COMPLETION_INDEX} % 2) -ne 0 ]; then*", Exit: failure,
			Labels: map[string]string{"batch.kubernetes.io/job-completion-index": odd},
		})
	}
	// A rule, unlike All, also makes a container end at once on SIGTERM, so that no spec waits out a grace period.
	return Simulation{Rules: append(rules, SimulationRule{Image: "*"})}
}
