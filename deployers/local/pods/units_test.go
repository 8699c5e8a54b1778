package pods

import (
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestExpansion(t *testing.T) {
	var env variables
	env.set("A", "$(B)")
	env.set("B", "b")
	for text, want := range map[string]string{
		"$(A)$(B)": "$(B)b", "$$(B)": "$(B)", "$$$(B)": "$b", "$(C)": "$(C)", "$B $(B)": "$B b",
		"$(B": "$(B", "a$": "a$", "$$$$": "$$", "$()": "$()", "$($(B))": "$($(B))", "é$é": "é$é",
	} {
		if got := env.expand(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestStopSignal(t *testing.T) {
	for name, want := range map[string]syscall.Signal{
		"": syscall.SIGTERM, "SIGQUIT": syscall.SIGQUIT, "int": syscall.SIGINT, "1": syscall.SIGHUP,
	} {
		if got := stopSignal(&corev1.Container{}, name); got != want {
			t.Errorf("%q: got %v, want %v", name, got, want)
		}
	}
}
