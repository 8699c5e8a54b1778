package proc

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if code, handled := Dispatch(os.Args, interruptedRole); handled {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

func shell(script string, leftovers Leftovers) Command {
	return Command{Path: "sh", Args: []string{"-c", script}, Leftovers: leftovers}
}

// onOutput calls do, once, when the command first prints.
type onOutput struct {
	bytes.Buffer
	once sync.Once
	do   func()
}

func (o *onOutput) Write(p []byte) (int, error) {
	o.once.Do(o.do)
	return o.Buffer.Write(p)
}

func eachPolicy(t *testing.T, test func(*testing.T, Leftovers)) {
	for name, leftovers := range map[string]Leftovers{"KillTagged": KillTagged, "KillAll": KillAll,
		"KeepOnSuccess": KeepOnSuccess, "KillGroup": KillGroup} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, leftovers)
		})
	}
}

func TestAFailureCarriesItsStatusAndLastLines(t *testing.T) {
	eachPolicy(t, func(t *testing.T, leftovers Leftovers) {
		err := Run(t.Context(), shell("seq 5000; echo why >&2; exit 7", leftovers))
		failure, ok := errors.AsType[*Error](err)
		if !ok || failure.ExitCode != 7 || !strings.HasPrefix(err.Error(), "sh: exit 7\n4982\n") ||
			!strings.HasSuffix(err.Error(), "5000\nwhy") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPipesBacklogIsReadPastItsDeadline(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll([]*os.File{r, w})
	_, _ = w.WriteString("last words")
	_ = r.SetReadDeadline(time.Now())
	if got, err := io.ReadAll(backlog{r}); err != nil || string(got) != "last words" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestArgumentsInputAndEnvironmentArriveByteForByte(t *testing.T) {
	const odd = "a b\t\"$HOME\" \\ \xff|"
	eachPolicy(t, func(t *testing.T, leftovers Leftovers) {
		c := shell(`printf '%s/%s/' "$0" "$ODD"; cat`, leftovers)
		c.Args, c.Env, c.Stdin = append(c.Args, odd), append(os.Environ(), "ODD="+odd), strings.NewReader(odd)
		if got, err := Text(t.Context(), c); err != nil || got != odd+"/"+odd+"/"+odd {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestCancellationIsOneInterruptAndNeverASuccess(t *testing.T) {
	eachPolicy(t, func(t *testing.T, leftovers Leftovers) {
		why := errors.New("enough")
		ctx, cancel := context.WithCancelCause(WithScope(t.Context(), Scope{Grace: time.Hour}))
		defer cancel(nil)
		output := &onOutput{do: func() { cancel(why) }}
		c := shell(`trap 'echo interrupted; exit 0' INT; echo ready; while :; do sleep 1 & wait; done`, leftovers)
		c.Output = output
		if err := Run(ctx, c); !errors.Is(err, why) || output.String() != "ready\ninterrupted\n" {
			t.Errorf("got %v after %q", err, output.String())
		}
	})
}

func TestADeafCommandIsKilledAfterItsGrace(t *testing.T) {
	eachPolicy(t, func(t *testing.T, leftovers Leftovers) {
		ctx, cancel := context.WithCancel(WithScope(t.Context(), Scope{Grace: time.Millisecond}))
		defer cancel()
		c := shell(`trap '' INT; echo ready; sleep 600`, leftovers)
		c.Output = &onOutput{do: cancel}
		if failure, ok := errors.AsType[*Error](Run(ctx, c)); !ok || failure.ExitCode != -1 {
			t.Errorf("got %v", failure)
		}
	})
}

func TestAnInterruptDoesNotWaitForEverForACommandToListen(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(WithScope(t.Context(), Scope{Grace: 20 * time.Second}))
	defer cancel()
	c := shell(`trap 'exit 9' INT; echo ready; while :; do sleep 1 & wait; done`, KillTagged)
	c.Output, c.Listening = &onOutput{do: cancel}, make(chan struct{})
	if failure, ok := errors.AsType[*Error](Run(ctx, c)); !ok || failure.ExitCode != 9 {
		t.Errorf("got %v", failure)
	}
}

func TestOnlyASuccessfulProvisionerKeepsItsLeftovers(t *testing.T) {
	eachPolicy(t, func(t *testing.T, leftovers Leftovers) {
		for _, exit := range []string{"0", "1"} {
			owner, strays := rand.Text(), 0
			c := shell("sleep 600 & exit "+exit, leftovers)
			c.Owner, c.OnStray = owner, func(string) { strays++ }
			_ = Run(t.Context(), c)
			wantKept, wantStrays := 0, 1
			if leftovers == KeepOnSuccess && exit == "0" {
				wantKept, wantStrays = 2, 0 // the process and its resident
			}
			if kept := tagged(t, owner); len(kept) != wantKept || strays != wantStrays {
				t.Errorf("exit %s: kept %v and killed %d", exit, kept, strays)
			}
			if err := Reap(t.Context(), owner); err != nil || len(tagged(t, owner)) > 0 {
				t.Errorf("something survived Reap: %v", err)
			}
		}
	})
}

func TestReapEndsADaemonAndSparesItsNeighbour(t *testing.T) {
	mine := rand.Text()
	neighbour := mine + "2"
	var exits []<-chan error
	for _, owner := range []string{mine, neighbour} {
		exited, err := Start(Command{Path: "sleep", Args: []string{"600"}, Owner: owner}, filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		exits = append(exits, exited)
	}
	before := tagged(t, neighbour)
	if err := Reap(t.Context(), mine); err != nil || <-exits[0] == nil {
		t.Errorf("the daemon was not killed: %v", err)
	}
	if after := tagged(t, neighbour); !slices.Equal(before, after) {
		t.Errorf("the neighbour was %v and is %v", before, after)
	}
	if err := Reap(t.Context(), neighbour); err != nil {
		t.Error(err)
	}
}

func tagged(t *testing.T, tag string) []int {
	pids, err := Tagged(tag)
	if err != nil {
		t.Fatal(err)
	}
	return pids
}
