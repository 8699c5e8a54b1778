package cluster

import (
	"context"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// State is what has become of a cluster in the ledger.
type State string

// The states. A sweep removes the last three.
const (
	InUse     State = "in-use"    // a live run answers for it
	Kept      State = "kept"      // up, on purpose
	Waiting   State = "spare"     // up or coming up, and never used
	Broken    State = "broken"    // kept after a failed Up
	Expired   State = "expired"   // kept, and its time is over
	Abandoned State = "abandoned" // its run died before removing it
	Leaked    State = "leaked"    // Down failed
)

// State judges a record.
func (e Environment) State(ctx context.Context, record ledger.Record) State {
	switch holder := record.Holder; {
	case holder != nil && e.Ledger.Alive(ctx, holder.Run) && record.Spare != nil && record.Phase != ledger.Removing:
		return Waiting
	case holder != nil && e.Ledger.Alive(ctx, holder.Run):
		return InUse
	case holder != nil && !record.Stays():
		return Abandoned
	case record.Phase == ledger.Removing:
		return Leaked
	case record.Expired(time.Now()):
		return Expired
	case record.Spare != nil:
		return Waiting
	case record.Phase != ledger.Up:
		return Broken
	default:
		return Kept
	}
}
