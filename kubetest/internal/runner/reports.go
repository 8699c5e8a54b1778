package runner

import (
	"cmp"
	"sync"
)

// eagerReports is how many steps have the reports rewritten after each of them.
const eagerReports = 30

// reportPace keeps the cost of the reports linear in the number of steps, although each rewriting has them all.
type reportPace struct {
	mu sync.Mutex
	// running and ended count steps, and reported counts those of the ended that are in the reports.
	running, ended, reported int
}

// UpdateReports rewrites the reports. If it cannot, the run fails, and they are tried once more to say so.
func (r *Runner) UpdateReports() {
	r.reports.mu.Lock()
	defer r.reports.mu.Unlock()
	r.writeReports()
}

func (r *Runner) stepBegins() {
	r.reports.mu.Lock()
	defer r.reports.mu.Unlock()
	r.reports.running++
}

// stepEnds rewrites the reports: in a long job, once a tenth of its steps are new.
// It never does while a step runs, which would take them for its tests' own.
func (r *Runner) stepEnds() {
	pace := &r.reports
	pace.mu.Lock()
	defer pace.mu.Unlock()
	pace.running--
	pace.ended++
	if pace.running == 0 && (pace.ended <= eagerReports || pace.ended-pace.reported > pace.reported/10) {
		r.writeReports()
	}
}

func (r *Runner) writeReports() {
	r.reports.reported = r.reports.ended
	if err := cmp.Or(r.Recorder.WriteReports(), r.Recorder.Err()); err != nil {
		r.cannotWrite(err)
		_ = r.Recorder.WriteReports()
	}
}
