package proc

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// markRole creates the file that its only argument names.
var markRole = Role{Name: "mark", Main: func(_ context.Context, args []string) error { return os.WriteFile(args[len(args)-1], nil, 0o600) }}

func TestARoleBeginsOnlyAfterItsLock(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lock, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	mark, done := filepath.Join(dir, "mark"), make(chan error, 1)
	go func() { done <- Run(t.Context(), SelfAfter(dir, markRole.Name, mark)) }()
	// A role without a lock, started later, is the measure of how long a start takes.
	if err := Run(t.Context(), Self(markRole.Name, filepath.Join(dir, "other"))); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(mark); err == nil {
		t.Fatal("the role ran while its lock was held")
	}
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(mark); err != nil {
		t.Error(err)
	}
}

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
