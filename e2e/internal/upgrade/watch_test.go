package upgrade

import (
	"errors"
	"testing"
	"time"
)

func TestDowntimeCountsEveryOutageUpToItsEnd(t *testing.T) {
	var d downtime
	for second, up := range []bool{true, false, false, true, true, false} {
		var err error
		if !up {
			err = errors.New("down")
		}
		d.note(time.Unix(int64(second), 0), err)
	}
	if got := d.sum(time.Unix(8, 0)); got != 5*time.Second {
		t.Errorf("the downtime is %v, want 2 s and then 3 s", got)
	}
}
