package kind

import (
	"context"
	"testing"
)

func TestAComponentThatNeverBecomesReadyIsNamedWithItsLog(t *testing.T) {
	f := newFake(t, docker(`
ps*) echo c-control-plane Up; echo c-worker Up ;;
exec*c-worker*coredns) echo a loop was detected ;;`))
	f.ref.Options[optionReadyTime] = "1ms"
	err := f.awaitPart(t.Context(), f.ref, nil, part{"coredns", func(ctx context.Context) error {
		<-ctx.Done()
		return context.Cause(ctx)
	}})
	wantError(t, err, "coredns did not become ready: gave up after 1ms\nthe end of its log on c-worker:\na loop was detected")
}
