package etcd

import (
	"context"
	"os"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

func TestServesWithTheFlagsThatEnvtestGives(t *testing.T) {
	dir, err := os.MkdirTemp("", "etcd") // short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	address := "unix://" + dir + "/s"
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- run(ctx, []string{"--advertise-client-urls=" + address, "--listen-client-urls=" + address,
			"--listen-peer-urls=http://localhost:0", "--data-dir=" + dir + "/data", "--unsafe-no-fsync=true", "--log-level=error"})
	}()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := client.Put(ctx, "key", "value"); err != nil {
		t.Error(err)
	} else if got, err := client.Get(ctx, "key"); err != nil || string(got.Kvs[0].Value) != "value" {
		t.Errorf("got %v, %v", got, err)
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
