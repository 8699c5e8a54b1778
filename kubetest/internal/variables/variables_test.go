package variables

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheKnownReferencesAreReplaced(t *testing.T) {
	set := Set{"A=old", "A=1", "EMPTY=", "TRICK=$(A)"}.With("B=$(A)/$(C)", "C=$(B)!", "A=$(A)2")
	for text, want := range map[string]string{
		"-x=$(A),$(EMPTY).":       "-x=12,.",
		"$(B) $(C)":               "1/$(C) 1/$(C)!",
		"$(TRICK)":                "$(A)",
		"$$(A) $$(pwd) $$ $A":     "$(A) $(pwd) $$ $A",
		"$(pwd) $((1+2)) $() $(A": "$(pwd) $((1+2)) $() $(A",
		"$(dirname $(A))":         "$(dirname 12)",
	} {
		if got := set.Expand(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAShellsSpellingIsCorrectedWhereNoShellReadsIt(t *testing.T) {
	for command, want := range map[string]string{
		"e2e -kubeconfig=$KUBECONFIG":         `write "-kubeconfig=$(KUBECONFIG)"`,
		"pytest ${ARTIFACTS}/junit.xml":       `write "$(ARTIFACTS)/junit.xml"`,
		"e2e $(KUBECONFIG) $ARTIFACTS_BUCKET": "",
		"env A=b /bin/sh -c $KUBECONFIG":      "",
	} {
		if got := Misspelled(strings.Fields(command)); !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}
}

func TestAPrivateHomeHasTheClusterAndLeavesGoItsSettings(t *testing.T) {
	user := Set{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	goCommand := func(env Set, args ...string) string {
		command := exec.Command("go", args...)
		command.Env, command.Dir = env, "/"
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	goCommand(user, "telemetry", "off")
	goCommand(user, "env", "-w", "GOPATH=/stored", "GOFLAGS=-mod=mod")

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte("ours"), 0o600); err != nil {
		t.Fatal(err)
	}
	added, err := user.PrivateHome(t.TempDir(), kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	private := slices.Concat(user, added)
	goCommand(private, "telemetry", "off")
	settings := []string{"env", "GOPATH", "GOMODCACHE", "GOCACHE", "GOFLAGS"}
	if got, want := goCommand(private, settings...), goCommand(user, settings...); got != want {
		t.Errorf("Go's settings became\n%swant\n%s", got, want)
	}
	if data, _ := os.ReadFile(filepath.Join(private.Get("HOME"), ".kube", "config")); string(data) != "ours" {
		t.Errorf(".kube/config holds %q", data)
	}
	if got := private.Get("DOCKER_CONFIG"); got != filepath.Join(user.Get("HOME"), ".docker") {
		t.Errorf("DOCKER_CONFIG=%s", got)
	}
}
