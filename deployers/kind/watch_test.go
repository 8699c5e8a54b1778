package kind

import (
	"path/filepath"
	"testing"
)

func TestOnlyOurOwnStopsAndStartsAreExcused(t *testing.T) {
	mark := func(process string) map[string]string { return map[string]string{"n": process} }
	for name, c := range map[string]struct {
		now           string
		before, after map[string]string
		want          string
	}{
		"untouched":                     {now: "1"},
		"stopped":                       {want: "n has stopped"},
		"restarted":                     {now: "2", want: "n has restarted"},
		"stopped by us":                 {after: mark("")},
		"on its way up by us":           {now: "2", before: mark(""), after: mark("")},
		"started by us during the look": {before: mark(""), after: mark("2")},
		"started by us":                 {now: "2", before: mark("2"), after: mark("2")},
		"stopped after our start":       {before: mark("2"), after: mark("2"), want: "n has stopped"},
		"restarted after our start":     {now: "3", before: mark("2"), after: mark("2"), want: "n has restarted"},
	} {
		t.Run(name, func(t *testing.T) {
			err := compareProcesses(mark("1"), mark(c.now), c.before, c.after)
			if c.want != "" {
				wantError(t, err, c.want)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestWatchNoticesARestartThatLeavesNoGap(t *testing.T) {
	f := newFake(t, docker(`
ps*) echo c-worker Up ;;
container*) echo /c-worker "$(cat $FAKE/pid)" ;;
wait*) echo 2 >$FAKE/pid ;;`))
	write(t, filepath.Join(f.dir, "pid"), "1")
	wantError(t, f.Watch(t.Context(), f.ref), "the node c-worker has restarted")
}
