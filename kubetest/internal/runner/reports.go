package runner

import (
	"cmp"
	"sync"
	"time"
)

// reportDelay is the longest that the reports lag behind a step.
const reportDelay = time.Second

// reportPace keeps the cost of the reports linear in the number of steps, although each rewriting has them all.
type reportPace struct {
	mu sync.Mutex
	// ended counts the steps that have ended, and reported those of them that are in the reports.
	ended, reported int
	pending         *time.Timer
}

// UpdateReports rewrites the reports. If it cannot, the run fails, and they are tried once more to say so.
func (r *Runner) UpdateReports() {
	r.reports.mu.Lock()
	defer r.reports.mu.Unlock()
	r.writeReports()
}

// updateReportsSoon follows a step. It writes at once if a tenth of the steps are new, as each of the first ten is.
func (r *Runner) updateReportsSoon() {
	pace := &r.reports
	pace.mu.Lock()
	defer pace.mu.Unlock()
	pace.ended++
	if pace.ended-pace.reported > pace.reported/10 {
		r.writeReports()
	} else if pace.pending == nil {
		pace.pending = time.AfterFunc(reportDelay, func() {
			pace.mu.Lock()
			defer pace.mu.Unlock()
			if pace.reported < pace.ended {
				r.writeReports()
			}
		})
	}
}

func (r *Runner) writeReports() {
	if r.reports.pending != nil {
		r.reports.pending.Stop()
	}
	r.reports.pending, r.reports.reported = nil, r.reports.ended
	if err := cmp.Or(r.Recorder.WriteReports(), r.Recorder.Err()); err != nil {
		r.cannotWrite(err)
		_ = r.Recorder.WriteReports()
	}
}
