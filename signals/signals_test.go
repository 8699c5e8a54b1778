package signals

import (
	"testing"
	"time"
)

func TestSignalsInABurstCountAsOne(t *testing.T) {
	var c counter
	start := time.Now()
	for _, signal := range []struct {
		at     time.Duration
		raises bool
		level  Level
	}{
		{0, true, Stop},
		{time.Millisecond, false, Stop},
		{900 * time.Millisecond, false, Stop},
		{1800 * time.Millisecond, false, Stop},
		{3 * time.Second, true, Kill},
		{4 * time.Second, true, Leave},
		{9 * time.Second, false, Leave},
	} {
		if raised := c.raise(start.Add(signal.at)); raised != signal.raises || c.level != signal.level {
			t.Errorf("at %v: raised %t to level %d, want %t and %d", signal.at, raised, c.level, signal.raises, signal.level)
		}
	}
}
