package ledger

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/deployers"
)

func begin(t *testing.T, l Ledger) *Journal {
	t.Helper()
	run, err := l.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(run.Close)
	return run
}

func TestANameAndItsLockBelongToOneRun(t *testing.T) {
	l := Ledger{t.TempDir()}
	first, second := begin(t, l), begin(t, l)
	record := Record{Ref: deployers.Ref{Name: "dev", ID: NewID()}}
	entry, err := first.Create(record)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := second.Create(record); !errors.Is(err, ErrTaken) {
		t.Errorf("a second Create: %v", err)
	}
	if _, err := second.Share(t.Context(), "dev"); !errors.Is(err, ErrBusy) {
		t.Errorf("Share beside the creator: %v", err)
	}
	if err := entry.Delete(); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Open(t.Context(), "dev"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open after Delete: %v", err)
	}
}

func TestOnlyADeadRunIsAdoptedAndOnlyOnce(t *testing.T) {
	l := Ledger{t.TempDir()}
	run := begin(t, l)
	run.Dump = "somewhere"
	if err := run.Save(); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Adopt(t.Context(), run.ID); !errors.Is(err, ErrAlive) {
		t.Fatalf("a live run: %v", err)
	}
	run.Close()
	adopted, err := l.Adopt(t.Context(), run.ID)
	if err != nil || adopted.Dump != "somewhere" {
		t.Fatalf("a dead run: %+v, %v", adopted, err)
	}
	rival := make(chan error)
	go func() {
		_, err := l.Adopt(t.Context(), run.ID)
		rival <- err
	}()
	if err := errors.Join(adopted.End(), <-rival); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a second adopter: %v", err)
	}
}

func TestARunOfANewerKubetestIsLeftAlone(t *testing.T) {
	l := Ledger{t.TempDir()}
	run := begin(t, l)
	run.Schema++
	if err := run.Save(); err != nil {
		t.Fatal(err)
	}
	run.Close()
	if _, err := l.Adopt(t.Context(), run.ID); !errors.Is(err, errNewer) {
		t.Errorf("Adopt: %v", err)
	}
}

// Records outlive releases: testdata/schema1 must never be edited to make this pass.
func TestASchema1RecordOpensWhole(t *testing.T) {
	record, err := Ledger{"testdata/schema1"}.Read("dev")
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := os.ReadFile("testdata/schema1/clusters/dev/record.json")
	written, _ := json.Marshal(record)
	var want, got map[string]any
	if err := errors.Join(json.Unmarshal(stored, &want), json.Unmarshal(written, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
