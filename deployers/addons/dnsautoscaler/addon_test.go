package dnsautoscaler

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubetest/kubetest/deployers"
)

func TestOnlyADaemonThatWasStartedCanDie(t *testing.T) {
	ref := deployers.Ref{StateDir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (installer{}).Watch(ctx, ref); err != nil {
		t.Errorf("with real pods: %v", err)
	}
	if err := os.CopyFS(daemonOf(ref).Dir(), fstest.MapFS{"status.json": {Data: []byte(`{"schema": 1, "started": true}`)}}); err != nil {
		t.Fatal(err)
	}
	if err := (installer{}).Watch(t.Context(), ref); err == nil || !strings.Contains(err.Error(), "has died") {
		t.Errorf("on hollow nodes: %v", err)
	}
}
