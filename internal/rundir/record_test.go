package rundir

import (
	"bytes"
	"errors"
	"syscall"
	"testing"
)

// disk takes room bytes, and is then full.
type disk struct {
	bytes.Buffer
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (*disk) Close() error { return nil }

func TestAFullDiskLeavesNoGapInTheRecord(t *testing.T) {
	d := &disk{room: 3}
	r := record{file: d}
	for _, line := range []string{"first", "a failure"} {
		if err := r.append([]byte(line)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v", err)
		}
	}
	d.room = 100
	if err := r.append([]byte("end")); err != nil || d.String() != "first\na failure\nend\n" {
		t.Errorf("got %q, %v", d.String(), err)
	}
}
