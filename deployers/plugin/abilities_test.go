package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
)

func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPluginHasTheAbilitiesOfItsVerbs(t *testing.T) {
	calls := filepath.Join(t.TempDir(), "calls")
	ref, _, d := deployertest.Up(t, deployertest.Config{
		Definition: Definition("able", testdata(t, Prefix+"able")), Env: []string{"CALLS=" + calls},
		Options: deployers.Options{"key": "testdata/key"},
	})
	err := errors.Join(
		deployertest.As[deployers.Upgrader](t, d, ref).Upgrade(t.Context(), ref,
			deployers.Upgrade{Spec: deployers.Spec{Version: "v1.34.3"}, ControlPlaneOnly: true}),
		deployertest.As[deployers.Resizer](t, d, ref).Resize(t.Context(), ref, 0))
	got, _ := os.ReadFile(calls)
	want := fmt.Sprintf("up {\"key\":%q,\"size\":\"small\"}\nupgrade v1.34.3 true\nresize 0\n", testdata(t, "key"))
	if err != nil || string(got) != want {
		t.Errorf("the calls were (%v):\n%swant:\n%s", err, got, want)
	}

	disks := deployertest.As[deployers.DiskManager](t, d, ref)
	if disk, err := disks.Disk(t.Context(), ref, "d1"); err != nil || !slices.Equal(disk.AttachedTo, []string{"holder-of-d1"}) {
		t.Errorf("Disk: %+v, %v", disk, err)
	}
	err = disks.DetachDisk(t.Context(), ref, "d1", "n1")
	if err == nil || !strings.Contains(err.Error(), "detach-disk: exit 3") || !strings.Contains(err.Error(), "n1 is gone") {
		t.Errorf("a verb that fails: %v", err)
	}
	if _, ok := deployers.As[deployers.NodeStopper](d, ref); ok {
		t.Error("it may stop a node that it cannot start")
	}
}

func TestOptionsThatAPluginDoesNotDeclareAreRefusedBeforeItsUp(t *testing.T) {
	for want, options := range map[string]deployers.Options{
		"needs --option key=VALUE: the SSH key": {},
		"size=huge: want one of: small, large":  {"key": "k", "size": "huge"},
		`no option "sise"`:                      {"key": "k", "sise": "small", "timeout.pod-start": "1m"},
	} {
		calls := filepath.Join(t.TempDir(), "calls")
		host := deployertest.Host(t)
		host.Env = append(host.Env, "CALLS="+calls)
		ref := deployers.Ref{ID: "refused", StateDir: t.TempDir(), Options: options}
		_, err := Definition("able", testdata(t, Prefix+"able")).New(host).Up(t.Context(), ref, deployers.Spec{})
		_, absent := os.Stat(calls)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "timeout") ||
			events.ClassOf(err, "") != events.Usage || absent == nil {
			t.Errorf("%v: got %v, want %q and no call of up", options, err, want)
		}
	}
}

func TestTheRecordOfAnEarlierReleaseStillOpens(t *testing.T) {
	ref := deployers.Ref{StateDir: t.TempDir(), Options: deployers.Options{"a": "b"}}
	if err := os.WriteFile(recordFile(ref), []byte(`{"protocol": 1, "verbs": ["up", "down", "logs"]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	d := deployer{}
	if !d.Forwards(ref, "logs") || d.Forwards(ref, "resize") || !slices.Contains(d.command(ref, "down").Env, `KUBETEST_OPTIONS={"a":"b"}`) {
		t.Errorf("down would get %q", d.command(ref, "down").Env)
	}
}
