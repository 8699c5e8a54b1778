package cloud

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/kubetest/kubetest/deployers"
)

// WarnOfBilling says what a forgotten cluster goes on costing, and how to remove it.
// Its machines end themselves at end, unless that is zero, and then only rest is billed.
// place is the option that tells a sweep where to look.
func WarnOfBilling(log *slog.Logger, ref deployers.Ref, end time.Time, rest, place string) {
	text := "the cluster is billed until kubetest --down removes it"
	if !end.IsZero() {
		text = fmt.Sprintf("the machines end themselves at %s; %s are billed until kubetest --down removes them",
			end.UTC().Format(time.RFC3339), rest)
	}
	if !ref.Expires.IsZero() {
		text += fmt.Sprintf("; once it has expired, any machine can run: kubetest sweep --deployment=%s --option %s", ref.Deployment, place)
	}
	log.Warn(text)
}
