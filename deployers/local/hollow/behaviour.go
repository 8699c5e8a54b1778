package hollow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/deployers"
)

const (
	// SimulateAnnotation on a pod holds what the key "simulate" of kubetest.yaml would.
	SimulateAnnotation = "kubetest.io/simulate"
	// RunAnnotation on a pod says what its regular containers do: "forever", "succeed" or "fail".
	RunAnnotation = "kubetest.io/hollow-run"
	// PreferRealAnnotation, as "true", keeps the other two for clusters that pull no images.
	PreferRealAnnotation = "kubetest.io/prefer-real"
)

// behaviour is what a simulated container does.
type behaviour struct {
	// waiting, if not empty, is why it never starts.
	waiting string

	forever  bool
	lifetime time.Duration
	exitCode int32
	reason   string

	readyAfter time.Duration
	unready    bool

	// After SIGTERM it takes stopAfter to exit with stopCode, unless it ignores the signal.
	ignoresTerm bool
	stopAfter   time.Duration
	stopCode    int32
}

// behaviourOf returns what is declared about a container. The pod's annotations come
// before the cluster's rules. The error says why the container is not simulated.
func behaviourOf(pod *corev1.Pod, c *corev1.Container, role role, cluster deployers.Simulation) (behaviour, error) {
	simulation, err := annotated(pod, role)
	if err != nil {
		return behaviour{}, fmt.Errorf("container %q is not simulated: %w", c.Name, err)
	}
	simulation = simulation.Or(cluster)

	b, known := knownProgram(pod, c)
	if !known {
		b = behaviour{forever: role == sidecarContainer || role == mainContainer && restartPolicy(pod, c) == corev1.RestartPolicyAlways}
		if !b.forever {
			b.stopCode = terminatedCode // work that was cut short is no success
		}
	}
	if at := slices.IndexFunc(simulation.Rules, func(r deployers.SimulationRule) bool { return matches(r, pod, c) }); at >= 0 {
		return b.with(simulation.Rules[at]), nil
	}
	if simulation.All || known && !hasOwnChecks(c) {
		return b, nil
	}
	return behaviour{}, fmt.Errorf("hollow nodes do not run container %q (image %s), and nothing says how it behaves: "+
		"pull and run it with --pull, simulate it with --simulate, give it with --image, or use --deployment=kind", c.Name, c.Image)
}

// isDeclared says whether a container is not to be pulled. To be a well-known program is not enough.
func isDeclared(pod *corev1.Pod, c *corev1.Container, role role, simulation deployers.Simulation) bool {
	if pod.Annotations[PreferRealAnnotation] != "true" {
		own, err := annotated(pod, role)
		if err != nil {
			return true // and so waits, with the error
		}
		simulation = own.Or(simulation)
	}
	return simulation.All || slices.ContainsFunc(simulation.Rules, func(r deployers.SimulationRule) bool { return matches(r, pod, c) })
}

// annotated returns the simulation that a pod's annotations declare for containers of this role.
func annotated(pod *corev1.Pod, role role) (simulation deployers.Simulation, err error) {
	if text, set := pod.Annotations[SimulateAnnotation]; set {
		if err := yaml.Unmarshal([]byte(text), &simulation); err != nil {
			return simulation, fmt.Errorf("the annotation %s: %w", SimulateAnnotation, err)
		}
	}
	word, set := pod.Annotations[RunAnnotation]
	if !set {
		return simulation, nil
	}
	rule, valid := map[string]deployers.SimulationRule{
		"forever": {Forever: true}, "succeed": {Exit: new(int32(0))}, "fail": {Exit: new(int32(1))},
	}[word]
	if !valid {
		return simulation, fmt.Errorf("the annotation %s must be forever, succeed or fail, not %q", RunAnnotation, word)
	}
	if simulation.All = true; role == mainContainer {
		simulation.Rules = append(simulation.Rules, rule)
	}
	return simulation, nil
}

func (b behaviour) with(rule deployers.SimulationRule) behaviour {
	b.waiting, b.reason, b.readyAfter, b.unready = rule.Waiting, rule.Reason, rule.ReadyAfter, rule.Unready
	switch {
	case rule.Forever:
		b.forever = true
	case rule.Ends():
		b.forever, b.lifetime, b.exitCode = false, rule.After, 0
		if rule.Exit != nil {
			b.exitCode = *rule.Exit
		}
	}
	b.ignoresTerm, b.stopAfter = false, rule.StopAfter
	return b
}

// String completes "it".
func (b behaviour) String() string {
	switch {
	case b.waiting != "":
		return "waits with " + b.waiting
	case b.forever:
		return "runs until it is stopped"
	case b.lifetime > 0:
		return fmt.Sprintf("exits %d after %v", b.exitCode, b.lifetime)
	}
	return fmt.Sprintf("exits %d", b.exitCode)
}

func matches(rule deployers.SimulationRule, pod *corev1.Pod, c *corev1.Container) bool {
	for key, pattern := range rule.Labels {
		if value, has := pod.Labels[key]; !has || !glob(pattern, value) {
			return false
		}
	}
	return (rule.Container == "" || glob(rule.Container, c.Name)) &&
		(rule.Namespace == "" || glob(rule.Namespace, pod.Namespace)) &&
		(rule.Command == "" || glob(rule.Command, strings.Join(slices.Concat(c.Command, c.Args), " "))) &&
		(rule.Image == "" || slices.ContainsFunc(spellings(c.Image), func(name string) bool { return glob(rule.Image, name) }))
}

// glob reports whether text matches pattern, in which * stands for any text, slashes included.
func glob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, parts[len(parts)-1])
}
