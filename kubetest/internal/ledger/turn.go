package ledger

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// TakeTurn returns once no other command looks at the cluster's set-up or changes it, and keeps them from it until EndTurn.
// From then until Close, the entry is among the set-up's users. If it has to wait for long, it calls waiting.
func (e *Entry) TakeTurn(ctx context.Context, waiting func()) error {
	e.turn, e.user = flock.New(filepath.Join(e.dir, "turn.lock")), flock.New(filepath.Join(e.dir, "users.lock"))
	defer time.AfterFunc(busyWait, waiting).Stop()
	if _, err := e.turn.TryLockContext(ctx, lockPoll); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return e.user.RLock()
}

// AwaitOtherUsers returns once no other command relies on the set-up. None can begin to, since it is our turn.
// If there is one, it calls waiting.
func (e *Entry) AwaitOtherUsers(ctx context.Context, waiting func()) error {
	if err := e.user.Unlock(); err != nil {
		return err
	}
	alone, err := e.user.TryLock()
	if err == nil && !alone {
		waiting()
		_, err = e.user.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return errors.Join(e.user.Unlock(), e.user.RLock())
}

// EndTurn lets the next command look at the set-up.
func (e *Entry) EndTurn() {
	if e.turn != nil {
		_ = e.turn.Close()
	}
}
