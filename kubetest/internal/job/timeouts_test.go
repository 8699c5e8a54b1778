package job

import (
	"testing"
	"time"
)

func TestTimeoutsFollowTheTimeout(t *testing.T) {
	for _, test := range []struct{ timeout, leastDown, dump, down time.Duration }{
		{0, 0, 10 * time.Minute, 30 * time.Minute},
		{5 * time.Second, 0, 10 * time.Second, 30 * time.Second},
		{5 * time.Second, 20 * time.Minute, 10 * time.Second, 20 * time.Minute},
		{12 * time.Hour, 0, time.Hour, time.Hour},
	} {
		if got := (Timeouts{Timeout: test.timeout}).Complete(test.leastDown); got.Dump != test.dump || got.Down != test.down {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestTimeoutsFitIntoAProwJob(t *testing.T) {
	for name, test := range map[string]struct {
		spec                  string
		asked, timeout, grace time.Duration
	}{
		"a long grace period holds the teardown": {`{"decoration_config": {"timeout": "2h0m0s", "grace_period": "15m0s"}}`,
			0, 119 * time.Minute, DefaultGrace},
		"a short one does not": {`{"decoration_config": {}}`, 0, 104*time.Minute + 15*time.Second, 5 * time.Second},
		"a shorter --timeout stands": {`{"decoration_config": {"timeout": "90m", "grace_period": "15m"}}`,
			80 * time.Minute, 80 * time.Minute, DefaultGrace},
		"a longer one is cut": {`{"decoration_config": {"timeout": 3600000000000, "grace_period": "15m"}}`,
			2 * time.Hour, 59 * time.Minute, DefaultGrace},
		"an undecorated job has no limit": {`{"job": "x"}`, 0, 0, DefaultGrace},
	} {
		got, err := Timeouts{Timeout: test.asked, Grace: DefaultGrace}.WithinProwJob(test.spec, false)
		if err != nil || got.Timeout != test.timeout || got.Grace != test.grace {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if _, err := (Timeouts{}).WithinProwJob(`{"decoration_config": {"timeout": "soon"}}`, false); err == nil {
		t.Error("an unreadable timeout was accepted")
	}
}
