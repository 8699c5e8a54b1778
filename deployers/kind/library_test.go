package kind

import "testing"

func TestKubeadmsOutputEndsWithTheCause(t *testing.T) {
	const cause = "I1225 init.go:12] loading\nerror: the kubelet is unhealthy"
	for _, tail := range []string{
		"\nno stack trace\n",
		"\nk8s.io/x/workflow.(*Runner).Run\n\tk8s.io/x/runner.go:234\nruntime.goexit\n\truntime/asm_amd64.s:1693\n",
	} {
		if got := string(withoutStacks([]byte(cause + tail))); got != cause {
			t.Errorf("got %q", got)
		}
	}
}
