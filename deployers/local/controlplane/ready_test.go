package controlplane

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAComponentThatNeverBecomesReadyIsNamedWithItsLog(t *testing.T) {
	for component, wait := range map[string]func(*Plane, context.Context) error{
		APIServer:         (*Plane).Start,
		ControllerManager: (*Plane).WaitServiceAccount,
		Scheduler:         (*Plane).WaitSchedulable,
	} {
		t.Run(component, func(t *testing.T) {
			dir := t.TempDir()
			stuck := filepath.Join(dir, "stuck")
			if err := os.WriteFile(stuck, []byte("#!/bin/sh\nexec sleep 600\n"), 0o755); err != nil {
				t.Fatal(err)
			}
			plane, err := New(Config{
				Name: "c", Dir: dir, LogDir: dir, ReadyTime: 50 * time.Millisecond,
				Components: []string{ControllerManager, Scheduler}, Binaries: map[string]string{APIServer: stuck},
			})
			if err != nil {
				t.Fatal(err)
			}
			defer plane.Close()
			if err := os.WriteFile(plane.logPath(component), []byte("its last words\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			if component != APIServer {
				const noServer = "127.0.0.1:0"
				plane.endpoint.set(noServer, answering)
				plane.endpoint.set(noServer, ready)
			}
			err = wait(plane, t.Context())
			if err == nil || !strings.HasPrefix(err.Error(), component+" did not become ready") ||
				!strings.HasSuffix(err.Error(), "its last words") {
				t.Errorf("got %v", err)
			}
		})
	}
}
