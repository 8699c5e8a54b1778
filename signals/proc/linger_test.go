package proc

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestLeftoversMayLingerToTheirEnd(t *testing.T) {
	t.Parallel()
	late := filepath.Join(t.TempDir(), "late")
	command := shell(`{ sleep .1; touch "$0"; } &`, KillAll)
	command.Args, command.Linger = append(command.Args, late), time.Hour
	command.OnStray = func(name string) { t.Errorf("%s was killed", name) }
	if err := Run(t.Context(), command); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(late); err != nil {
		t.Error(err)
	}
}
