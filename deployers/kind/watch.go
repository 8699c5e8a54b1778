package kind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

const (
	watchInterval = 5 * time.Second
	// engineFailures in a row mean that the engine is gone, not busy.
	engineFailures = 3
)

// Watch reports a container that stopped, restarted or vanished, unless StopNode or StartNode did that.
func (d deployer) Watch(ctx context.Context, ref deployers.Ref) error {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if err != nil && ctx.Err() == nil {
		return err
	}
	defer cacheOf(ref).ShowNotices(d.host.Log)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var first map[string]string // each container's process, as it was first seen
	ended := make(chan struct{})
	for failures := 0; ; {
		cacheOf(ref).ShowNotices(d.host.Log)
		before := powerMarks(ref)
		now, err := processes(ctx, engine, ref)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			if failures++; failures == engineFailures {
				return fmt.Errorf("the container engine stopped answering: %w", err)
			}
		case len(now) == 0:
			return fmt.Errorf("the containers of %s were removed", ref.Name)
		default:
			failures = 0
			if first == nil {
				first = now
				for name := range now {
					waiting.Go(func() { announceEnds(ctx, engine, name, ended) })
				}
			}
			if err := compareProcesses(first, now, before, powerMarks(ref)); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ended:
		case <-time.After(watchInterval):
		}
	}
}

// compareProcesses is given the power marks from before and after the look at the processes, since a stop or start may overlap it.
func compareProcesses(first, now, before, after map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(first)) {
		expected, marked := after[name]
		if marked && (expected == noProcess || expected != before[name]) {
			continue
		}
		switch process := now[name]; {
		case process == noProcess:
			return fmt.Errorf("the node %s has stopped, or is restarting", name)
		case process != first[name] && process != expected:
			return fmt.Errorf("the node %s has restarted", name)
		}
	}
	return nil
}

// announceEnds tells of a container's end at once: a test can fail of it well before the next look.
func announceEnds(ctx context.Context, engine kindnode.Engine, name string, ended chan<- struct{}) {
	for ctx.Err() == nil {
		if _, err := engine.Text(ctx, "wait", name); err == nil {
			select {
			case ended <- struct{}{}:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
		}
	}
}

const noProcess = ""

// processes returns the ID of each container's main process, which is another after a restart.
func processes(ctx context.Context, engine kindnode.Engine, ref deployers.Ref) (map[string]string, error) {
	containers, err := engine.Containers(ctx, kindnode.OwnerLabel+"="+ref.ID)
	if err != nil || len(containers) == 0 {
		return nil, err
	}
	const format = "{{.Name}} {{if .State.Running}}{{.State.Pid}}{{end}}"
	listing, err := engine.Text(ctx, append([]string{"container", "inspect", "--format", format}, names(containers)...)...)
	found := map[string]string{}
	for line := range strings.Lines(listing) {
		name, process, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[strings.TrimPrefix(name, "/")] = process
	}
	return found, err
}
