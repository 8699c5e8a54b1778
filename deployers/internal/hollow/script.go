package hollow

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// RunAnnotation on a pod says what its containers do, whatever their commands:
// "forever", "succeed" or "fail". Init containers ignore it.
const RunAnnotation = "kubetest.io/hollow-run"

// longSleep is the shortest sleep that stands for "never end".
const longSleep = time.Minute

// script is what a container would do if it ran.
type script struct {
	forever  bool
	duration time.Duration
	exitCode int32
}

var (
	endless = regexp.MustCompile(`\bwhile\s+(true|:|\[ 1 \]|sleep\b)|\btail\s+-[fF]\b|\bsleep\s+inf(inity)?\b`)
	sleeps  = regexp.MustCompile(`(?:^|[\s;&|(/])sleep\s+(\d+(?:\.\d+)?)([smhd]?)`)
	// verdict matches a last command that fails whatever came before it.
	verdict = regexp.MustCompile(`(?:^|;|\n|&&|\s-\w*c\s)\s*(?:exit\s+(\d{1,3})|(?:/usr)?(?:/bin/)?(false))[\s;]*$`)
	// servers matches the programs, and the subcommands of agnhost, that run until they are stopped.
	servers = regexp.MustCompile(`^(pause|netexec|serve-hostname|test-webserver|porter|nettest|webhook|crd-conversion-webhook|guestbook|grpc-health-checking|no-snat-test|resource-consumer|nginx|httpd|redis|redis-server|coredns)$`)
)

// scriptOf guesses from a container's command. One that says nothing to the
// contrary succeeds at once if it is meant to end, and otherwise runs for ever.
func scriptOf(pod *corev1.Pod, c *corev1.Container, role role) script {
	if role == mainContainer {
		switch pod.Annotations[RunAnnotation] {
		case "forever":
			return script{forever: true}
		case "succeed":
			return script{}
		case "fail":
			return script{exitCode: 1}
		}
	}
	words := slices.Concat(c.Command, c.Args)
	if serves(c, words) {
		return script{forever: true}
	}
	s := scriptOfCommand(words)
	meantToEnd := role == initContainer || role == mainContainer && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	if s.exitCode == 0 && !meantToEnd {
		return script{forever: true}
	}
	return s
}

func serves(c *corev1.Container, words []string) bool {
	if len(c.Command) == 0 {
		program, _, _ := strings.Cut(c.Image, "@")
		program, _, _ = strings.Cut(path.Base(program), ":")
		words = append([]string{program}, words...)
	}
	if path.Base(words[0]) == "agnhost" {
		return len(words) == 1 || servers.MatchString(words[1])
	}
	return servers.MatchString(path.Base(words[0]))
}

func scriptOfCommand(words []string) script {
	text := strings.Join(words, " ")
	var s script
	for _, match := range sleeps.FindAllStringSubmatch(text, -1) {
		seconds, _ := strconv.ParseFloat(match[1], 64)
		seconds *= map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]
		s.duration += time.Duration(min(seconds, longSleep.Seconds()) * float64(time.Second))
	}
	if s.duration >= longSleep || endless.MatchString(text) {
		return script{forever: true}
	}
	if match := verdict.FindStringSubmatch(text); match != nil {
		code, _ := strconv.Atoi(match[1])
		if s.exitCode = int32(code % 256); match[2] != "" {
			s.exitCode = 1
		}
	}
	return s
}
