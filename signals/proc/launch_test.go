package proc

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// interruptedRole runs commands while its own process group, which holds nothing else, gets signal after signal.
var interruptedRole = Role{Name: "interrupted", Main: func(ctx context.Context, _ []string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT) // the role's own handler goes when it returns
	go func() {
		for {
			_ = syscall.Kill(0, syscall.SIGINT)
			time.Sleep(200 * time.Microsecond)
		}
	}()
	for range 25 {
		for _, leftovers := range []Leftovers{KillTagged, KillAll} {
			command := Command{Path: "cat", Stdin: strings.NewReader("whole"), Leftovers: leftovers}
			if text, err := Text(context.WithoutCancel(ctx), command); err != nil {
				return err
			} else if text != "whole" {
				return fmt.Errorf("the command read %q", text)
			}
		}
	}
	return nil
}}

func TestASignalToOurGroupNeverKillsACommandThatIsStarting(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says whether a dead child had reached its program")
	}
	t.Parallel()
	if err := Run(t.Context(), Self(interruptedRole.Name)); err != nil {
		t.Error(err)
	}
}
