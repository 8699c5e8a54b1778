package proc

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAProcessKeepsItsTagsThroughExec(t *testing.T) {
	const again = `exec sh -c "$0" "$0"`
	tag := rand.Text()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", again, again)
	cmd.Env = withTags([]string{"PATH=" + os.Getenv("PATH"), "PADDING=" + strings.Repeat("x", 50<<10)}, tag)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for look := range 300 {
		if !hasTag(cmd.Process.Pid, tag) {
			t.Fatalf("look %d missed the tag", look)
		}
	}
}
