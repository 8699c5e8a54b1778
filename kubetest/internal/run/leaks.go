package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

func (e *execution) listResources(ctx context.Context, t task) error {
	lister, ok := t.deployer().(deployers.ResourceLister)
	if !ok {
		return fmt.Errorf("the %s deployer cannot list resources", t.cluster.deployer.Name)
	}
	lines, err := lister.ListResources(ctx, t.cluster.entry.Ref)
	if err != nil {
		return err
	}
	t.cluster.resources[t.Subject] = append([]string{}, lines...)
	name := map[string]string{listBefore: "before", listUp: "cluster-up", listDown: "cluster-down", listAfter: "after"}[t.Subject]
	return e.writeResources(name, lines)
}

// diffResources fails on the lines that the run added, whatever their spacing.
func (e *execution) diffResources(_ context.Context, t task) error {
	if !t.cluster.gone {
		t.host.Log.Warn("the cluster stays, so leaked resources cannot be told from its own")
		return nil
	}
	before := map[string]int{}
	for _, line := range t.cluster.resources[listBefore] {
		before[strings.Join(strings.Fields(line), " ")]++
	}
	var leaked []string
	for _, line := range t.cluster.resources[listAfter] {
		key := strings.Join(strings.Fields(line), " ")
		if before[key]--; before[key] < 0 && key != "" {
			leaked = append(leaked, line)
		}
	}
	err := e.writeResources("diff", leaked)
	if len(leaked) > 0 {
		return events.Classify(events.Leaked, errors.Join(fmt.Errorf("%d leaked resources:\n%s", len(leaked), strings.Join(leaked, "\n")), err))
	}
	return err
}

// writeResources keeps the file names that the old kubetest used, whatever the cloud.
func (e *execution) writeResources(name string, lines []string) error {
	if e.book.Path() == "" {
		return nil
	}
	path := filepath.Join(e.book.Path(), "gcp-resources-"+name+".txt")
	return atomicfile.Write(path, []byte(strings.Join(append(lines, ""), "\n")), 0o644)
}
