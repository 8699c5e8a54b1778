package plaintext

import (
	"fmt"
	"time"
)

// Duration words a number of seconds: "3.9s", or "2m5s".
func Duration(seconds float64) string {
	if seconds < 59.95 {
		return fmt.Sprintf("%.1fs", max(0, seconds))
	}
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

// FailureRate words how a repeated test fared.
func FailureRate(failures, runs int) string {
	return fmt.Sprintf("failed %d of %d runs (%.3g%%)", failures, runs, 100*float64(failures)/float64(runs))
}
