package deployertest

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// Run checks that a deployer keeps the promises of deployers.Deployer. It brings
// up one whole cluster and starts another.
func Run(t *testing.T, c Config) {
	t.Run("Down of an absent cluster succeeds", func(t *testing.T) { c.down(t, c.newRef(t)) })
	t.Run("Up gives a usable cluster and Down removes it", c.lifecycle)
	t.Run("Up under an ended context fails", func(t *testing.T) {
		ref := c.newRef(t)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := c.deployer(t).Up(ctx, ref, c.Spec); err == nil {
			t.Error("Up succeeded")
		}
		c.down(t, ref)
	})
	t.Run("Down undoes an Up that was cancelled", c.cancelled)
}

func (c Config) lifecycle(t *testing.T) {
	ref, cluster, _ := Up(t, c)
	var client kubernetes.Interface
	if !cluster.NoAPI {
		client = c.usable(t, ref)
	}
	if files, collects := c.collectLogs(t, ref); collects && files == 0 && !c.Borrowed {
		t.Error("CollectLogs wrote nothing")
	}
	if watcher, ok := deployers.As[deployers.Watcher](c.deployer(t), ref); ok {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := watcher.Watch(ctx, ref); err != nil {
			t.Errorf("Watch complains of a healthy cluster: %v", err)
		}
	}
	if c.Use != nil {
		t.Run("in use", func(t *testing.T) { c.Use(t, ref, c.deployer(t)) })
	}
	c.down(t, ref)
	if client != nil && c.Gone == nil {
		switch err := answers(t.Context(), client); {
		case c.Borrowed && err != nil:
			t.Errorf("Down harmed a borrowed cluster: %v", err)
		case !c.Borrowed && err == nil:
			t.Error("the API server still answers after Down")
		}
	}
	c.down(t, ref)
}

func (c Config) usable(t *testing.T, ref deployers.Ref) kubernetes.Interface {
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	if err := answers(t.Context(), client); err != nil {
		t.Fatalf("Up returned before the API server was ready: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := kube.WaitUsable(ctx, client, max(1, c.Spec.Nodes)); err != nil {
		t.Fatal(err)
	}
	return client
}

func answers(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

func (c Config) cancelled(t *testing.T) {
	ref, deployer := c.newRef(t), c.deployer(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		_, err := deployer.Up(ctx, ref, c.Spec) // a quick deployer may be done before the cancellation
		t.Logf("Up returned: %v", err)
	}()
	awaitWork(ref, returned)
	cancel()
	select {
	case <-returned:
	case <-time.After(time.Minute):
		t.Error("Up ignores the end of its context")
		<-returned
	}
	if collector, ok := deployers.As[deployers.LogCollector](deployer, ref); ok {
		t.Logf("CollectLogs returned: %v", collector.CollectLogs(t.Context(), ref, t.TempDir()))
	}
	c.down(t, ref)
}

// awaitWork returns once Up has started a daemon, has returned, or has had a second to begin.
func awaitWork(ref deployers.Ref, returned <-chan struct{}) {
	for limit := time.After(time.Second); ; {
		if pids, _ := proc.Tagged(ref.ID); len(pids) > 0 {
			return
		}
		select {
		case <-returned:
			return
		case <-limit:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (c Config) collectLogs(t *testing.T, ref deployers.Ref) (files int, collects bool) {
	collector, ok := deployers.As[deployers.LogCollector](c.deployer(t), ref)
	if !ok {
		return 0, false
	}
	dir := t.TempDir()
	if err := collector.CollectLogs(t.Context(), ref, dir); err != nil {
		t.Errorf("CollectLogs: %v", err)
	}
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files++
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return files, true
}

// down acts as another process would: with a new deployer and the saved form of ref.
func (c Config) down(t *testing.T, ref deployers.Ref) {
	t.Helper()
	var saved deployers.Ref
	data, err := json.Marshal(ref)
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := c.deployer(t).Down(ctx, saved); err != nil {
		t.Fatalf("Down: %v", err)
	}
	if pids, err := proc.Tagged(ref.ID); err != nil || len(pids) > 0 {
		t.Errorf("after Down, the processes %v remain (%v)", pids, err)
	}
	if _, err := os.Stat(ref.StateDir); err != nil {
		t.Errorf("Down must leave the state directory to the runner: %v", err)
	}
	if c.Gone != nil {
		c.Gone(t, ref)
	}
}
