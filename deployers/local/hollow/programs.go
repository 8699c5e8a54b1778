package hollow

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// placeholders begins the names of images that exist nowhere, which kubetest gives to pods that only need to be there.
const placeholders = "kubetest.invalid/"

// knownProgram returns the behaviour of a container whose image and command are both well known.
func knownProgram(pod *corev1.Pod, c *corev1.Container) (behaviour, bool) {
	repository, _ := splitImage(c.Image)
	words := slices.Concat(c.Command, c.Args)
	// A private "nginx" may be anything, so these names count only where their makers publish them, or in a mirror of that.
	official := path.Base(path.Dir(repository)) == "library" ||
		strings.HasPrefix(repository, "registry.k8s.io/") || strings.HasPrefix(repository, "k8s.gcr.io/")
	switch name := path.Base(repository); {
	case strings.HasPrefix(repository, placeholders):
		return behaviour{forever: true}, true
	case name == "pause":
		return behaviour{forever: true}, len(words) == 0 || slices.Equal(words, []string{"/pause"})
	case name == "agnhost":
		return agnhost(c)
	case name == "busybox" && official:
		return busybox(pod, words)
	default:
		return behaviour{forever: true}, official && len(words) == 0 &&
			slices.Contains([]string{"nginx", "httpd", "redis", "memcached", "coredns"}, name)
	}
}

// agnhost knows the subcommands that serve until they are stopped.
func agnhost(c *corev1.Container) (behaviour, bool) {
	const goSignalCode = 2 // how a Go program that is process 1 ends on a signal
	args := c.Args
	switch {
	case len(c.Command) == 0 && len(args) == 0:
		args = []string{"pause"}
	case len(c.Command) > 0 && path.Base(c.Command[0]) != "agnhost":
		return behaviour{}, false
	case len(c.Command) > 0:
		args = slices.Concat(c.Command[1:], args)
	}
	if len(args) == 0 {
		return behaviour{}, false
	}
	switch args[0] {
	case "netexec":
		return behaviour{forever: true}, true
	case "serve-hostname":
		return behaviour{forever: true, stopAfter: time.Minute}, true
	case "pause", "test-webserver", "porter", "nettest", "webhook", "crd-conversion-webhook", "guestbook", "grpc-health-checking",
		"no-snat-test", "fake-gitserver":
		return behaviour{forever: true, stopCode: goSignalCode}, true
	}
	return behaviour{}, false
}

// busybox knows "true", "false" and "sleep N".
func busybox(pod *corev1.Pod, words []string) (behaviour, bool) {
	if len(words) == 0 {
		return behaviour{}, false
	}
	// The kernel spares process 1 the signals that it does not handle.
	sharesProcesses := pod.Spec.HostPID || pod.Spec.ShareProcessNamespace != nil && *pod.Spec.ShareProcessNamespace
	b := behaviour{ignoresTerm: !sharesProcesses, stopCode: terminatedCode}
	switch program := strings.TrimPrefix(words[0], "/bin/"); {
	case program == "true" && len(words) == 1:
		return b, true
	case program == "false" && len(words) == 1:
		b.exitCode = 1
		return b, true
	case program == "sleep" && len(words) == 2:
		seconds, valid := sleepSeconds(words[1])
		if b.forever = seconds > math.MaxInt32; !b.forever {
			b.lifetime = time.Duration(seconds * float64(time.Second))
		}
		return b, valid
	}
	return behaviour{}, false
}

func sleepSeconds(word string) (seconds float64, valid bool) {
	unit := 1.0
	for suffix, length := range map[string]float64{"s": 1, "m": 60, "h": 3600, "d": 86400} {
		if number, has := strings.CutSuffix(word, suffix); has {
			word, unit = number, length
			break
		}
	}
	seconds, err := strconv.ParseFloat(word, 64)
	return seconds * unit, err == nil && seconds >= 0
}

// hasOwnChecks reports whether a container has probes or hooks whose outcome only running it would show.
func hasOwnChecks(c *corev1.Container) bool {
	acts := func(hook *corev1.LifecycleHandler) bool { return hook != nil && hook.Sleep == nil }
	return c.StartupProbe != nil || c.ReadinessProbe != nil || c.LivenessProbe != nil ||
		c.Lifecycle != nil && (acts(c.Lifecycle.PostStart) || acts(c.Lifecycle.PreStop))
}
