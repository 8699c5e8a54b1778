package daemon_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/internal/daemon"
	"github.com/kubetest/kubetest/signals/proc"
)

func actor() daemon.Daemon[string] {
	return daemon.Daemon[string]{Name: "actor", Main: func(ctx context.Context, part string, ready func() error) error {
		fmt.Println("playing", part)
		switch part {
		case "dies":
			return errors.New("no port")
		case "serves":
			if err := ready(); err != nil {
				return err
			}
		}
		<-ctx.Done()
		return nil
	}}
}

func TestMain(m *testing.M) {
	if code, handled := proc.Dispatch(os.Args, actor().Role()); handled {
		os.Exit(code)
	}
	m.Run()
}

func newRef(t *testing.T) deployers.Ref {
	ref := deployers.Ref{ID: strings.ToLower(rand.Text()), StateDir: t.TempDir()}
	t.Cleanup(func() {
		if err := proc.Reap(context.Background(), ref.ID); err != nil {
			t.Error(err)
		}
	})
	return ref
}

func TestAReadyDaemonBelongsToItsCluster(t *testing.T) {
	ref, logs := newRef(t), t.TempDir()
	if err := actor().CollectLog(ref, logs); err != nil {
		t.Errorf("before any start: %v", err)
	}
	if err := errors.Join(actor().Start(t.Context(), deployers.Host{}, ref, "serves"), actor().CollectLog(ref, logs)); err != nil {
		t.Fatal(err)
	}
	if pids, err := proc.Tagged(ref.ID); len(pids) != 1 {
		t.Errorf("the cluster's processes: %v, %v", pids, err)
	}
	if log, err := os.ReadFile(filepath.Join(logs, "actor.log")); !strings.Contains(string(log), "playing serves") {
		t.Errorf("the log: %q, %v", log, err)
	}
}

func TestADeathIsReportedWithTheLog(t *testing.T) {
	err := actor().Start(t.Context(), deployers.Host{}, newRef(t), "dies")
	if text := fmt.Sprint(err); !strings.HasPrefix(text, "actor died before it was ready") || !strings.HasSuffix(text, "no port") {
		t.Errorf("got %q", text)
	}
}

func TestStartEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := actor().Start(ctx, deployers.Host{}, newRef(t), "hangs"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
