package boskos

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/boskostest"
)

func setUp(t *testing.T) (*boskostest.Server, Leaser, deployers.Ref) {
	server := boskostest.New(t, "gce-project", "p1")
	host := deployers.Host{Log: slog.New(slog.DiscardHandler), Env: []string{"JOB_NAME=ci e2e&x"}}
	leaser := Leaser{Host: host, DefaultType: "gce-project", cancelGrace: 5 * time.Minute}
	return server, leaser, deployers.Ref{ID: "abc", Options: deployers.Options{"boskos-url": server.URL + "/"}}
}

func acquire(t *testing.T, leaser Leaser, ref deployers.Ref) deployers.Lease {
	t.Helper()
	lease, err := leaser.Acquire(t.Context(), ref)
	if err != nil || lease == nil {
		t.Fatalf("Acquire = %v, %v", lease, err)
	}
	return *lease
}

func TestABlipIsSurvivedAndTheReleaseIsDirty(t *testing.T) {
	server, leaser, ref := setUp(t)
	lease := acquire(t, leaser, ref)
	if got, want := server.Resource("p1"), (boskostest.Resource{Name: "p1", State: "busy", Owner: "ci e2e&x-abc"}); got != want {
		t.Fatalf("after Acquire: %+v, want %+v", got, want)
	}
	server.Fail("update", 2)
	if err := errors.Join(leaser.Renew(t.Context(), lease), leaser.Release(t.Context(), lease)); err != nil {
		t.Fatal(err)
	}
	if got := server.Resource("p1"); got.State != "dirty" || server.Count("release", http.StatusOK) != 1 {
		t.Fatalf("after Release: %+v, calls %v", got, server.Calls())
	}
}

func TestAReleaseWhoseReplyIsLostSucceeds(t *testing.T) {
	server, leaser, ref := setUp(t)
	lease := acquire(t, leaser, ref)
	server.Fail("release", 1)
	server.Before(func(string) { server.Set("p1", "dirty", "") })
	if err := leaser.Release(t.Context(), lease); err != nil || server.Count("release", http.StatusUnauthorized) != 1 {
		t.Fatalf("Release = %v, after %v", err, server.Calls())
	}
}

func TestTheNextRunOfTheSameJobIsAnotherOwner(t *testing.T) {
	server, leaser, ref := setUp(t)
	lease := acquire(t, leaser, ref)
	server.Set("p1", "free", "")
	ref.ID = "next"
	acquire(t, leaser, ref)
	for _, err := range []error{leaser.Renew(t.Context(), lease), leaser.Release(t.Context(), lease)} {
		if !errors.Is(err, deployers.ErrLeaseLost) {
			t.Errorf("got %v, want a lost lease", err)
		}
	}
}

func TestAcquireWaitsForAFreeProject(t *testing.T) {
	server, leaser, ref := setUp(t)
	server.Set("p1", "dirty", "")
	server.Before(func(string) {
		if len(server.Calls()) == 2 {
			server.Set("p1", "free", "")
		}
	})
	acquire(t, leaser, ref)
}

func TestAcquireSaysWhatToDo(t *testing.T) {
	for key, value := range map[string]string{"project-type": "gpu-project", "boskos-wait": "0s"} {
		server, leaser, ref := setUp(t)
		server.Set("p1", "busy", "other")
		ref.Options[key] = value
		if _, err := leaser.Acquire(t.Context(), ref); err == nil || !strings.Contains(err.Error(), "--option "+key) {
			t.Errorf("%s=%s: got %v", key, value, err)
		}
	}
}

func TestAProjectGrantedAsWeAreCancelledIsGivenBack(t *testing.T) {
	server, leaser, ref := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	server.Before(func(string) { cancel() })
	if _, err := leaser.Acquire(ctx, ref); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if got := server.Resource("p1"); got.State != "dirty" {
		t.Fatalf("the project is %+v", got)
	}
}

func TestWanted(t *testing.T) {
	prow := deployers.Host{Env: []string{"PROW_JOB_ID=1"}}
	for name, c := range map[string]struct {
		leaser  Leaser
		options deployers.Options
		want    bool
	}{
		"a laptop":        {Leaser{DefaultType: "t"}, nil, false},
		"a Prow job":      {Leaser{Host: prow, DefaultType: "t"}, nil, true},
		"a named project": {Leaser{Host: prow, DefaultType: "t"}, deployers.Options{"project": "p"}, false},
		"no type":         {Leaser{Host: prow}, nil, false},
		"a named type":    {Leaser{}, deployers.Options{"project-type": "t"}, true},
	} {
		if got := c.leaser.Wanted(c.options); got != c.want {
			t.Errorf("%s: Wanted = %v", name, got)
		}
	}
}

func TestAStorageErrorDoesNotLoseTheLease(t *testing.T) {
	server, leaser, ref := setUp(t)
	lease := acquire(t, leaser, ref)
	server.FailReads("update", 2)
	if err := leaser.Renew(t.Context(), lease); err != nil {
		t.Error(err)
	}
	server.FailReads("release", 2)
	if err := leaser.Release(t.Context(), lease); err != nil || server.Resource("p1").State != "dirty" {
		t.Errorf("Release = %v, after %v", err, server.Calls())
	}
}
