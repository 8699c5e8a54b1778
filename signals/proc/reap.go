package proc

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// tagsVariable lists a process's tags. Tags are random and inherited, so unlike
// a pid they cannot come to mean somebody else's process.
const tagsVariable = "KUBETEST_PROCESS_TAGS"

const (
	// killTime is how long a process may take to die of SIGKILL.
	killTime = 30 * time.Second
	// supervisorTime is how long Reap lets a supervisor clear its own tree.
	supervisorTime = 2 * time.Second
)

// process is a row of the process table. Zombies and kernel threads are not listed.
type process struct {
	pid, parent, group int
	name               string
}

// Reap kills every process that carries tag and returns when they are gone.
func Reap(ctx context.Context, tag string) error {
	if tag == "" {
		return nil
	}
	// The first pass spares the supervisors however long it takes.
	for began, patient := time.Now(), true; ; patient = time.Since(began) < supervisorTime {
		supervised := false
		_, err := killUntilGone(ctx, func(p process) bool {
			if !hasTag(p.pid, tag) {
				return hasTag(p.parent, supervisorTag(tag))
			}
			// A supervisor inherits the descendants that have no tag, so it goes last.
			if patient && hasTag(p.pid, supervisorTag(tag)) {
				supervised = true
				return false
			}
			return true
		})
		if err != nil || !supervised {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Tagged returns the pids of the live processes that carry tag.
func Tagged(tag string) ([]int, error) {
	table, err := processes()
	var pids []int
	for _, p := range table {
		if hasTag(p.pid, tag) {
			pids = append(pids, p.pid)
		}
	}
	return pids, err
}

// CommandTags returns the tags of single commands whose processes carry owner, and have a variable that begins with prefix.
func CommandTags(owner, prefix string) (tags []string, _ error) {
	pids, err := Tagged(owner)
	for _, pid := range pids {
		all := tagsOf(pid)
		if strings.Contains("\x00"+string(environment(pid)), "\x00"+prefix) && len(all) > 0 && all[len(all)-1] != owner {
			tags = append(tags, all[len(all)-1])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tags))), err
}

// killUntilGone kills the processes that match until none does, and returns their names.
func killUntilGone(ctx context.Context, match func(process) bool) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, killTime)
	defer cancel()
	var names []string
	killed := map[int]bool{}
	for {
		table, err := processes()
		if err != nil {
			return names, fmt.Errorf("list processes: %w", err)
		}
		var alive []process
		for _, p := range table {
			// A dying process loses its environment before it releases its files and ports.
			if p.pid == os.Getpid() || !killed[p.pid] && !match(p) {
				continue
			}
			if !killed[p.pid] {
				if err := syscall.Kill(p.pid, syscall.SIGKILL); err != nil {
					continue // gone already, or another user's
				}
				killed[p.pid] = true
				names = append(names, p.name)
			}
			alive = append(alive, p)
		}
		if len(alive) == 0 {
			return names, nil
		}
		select {
		case <-ctx.Done():
			return names, fmt.Errorf("process %d (%s) did not die of SIGKILL: %w", alive[0].pid, alive[0].name, context.Cause(ctx))
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func supervisorTag(tag string) string { return tag + "/supervisor" }

// withTags returns env with tags added to those that this process carries.
func withTags(env []string, tags ...string) []string {
	all := slices.DeleteFunc(append([]string{os.Getenv(tagsVariable)}, tags...), func(t string) bool { return t == "" })
	return append(slices.Clip(env), tagsVariable+"="+strings.Join(all, ","))
}

func hasTag(pid int, tag string) bool { return slices.Contains(tagsOf(pid), tag) }

func tagsOf(pid int) []string {
	for entry := range strings.SplitSeq(string(environment(pid)), "\x00") {
		if tags, ok := strings.CutPrefix(entry, tagsVariable+"="); ok {
			return strings.Split(tags, ",")
		}
	}
	return nil
}
