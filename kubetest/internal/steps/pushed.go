package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// pushImage pushes an image for a cluster, and has the ledger know of it first. It returns the image's name in the registry.
func pushImage(ctx context.Context, c *cluster.Handle, built deployers.Image, registry string) (string, error) {
	return image.Push(ctx, built, registry, c.Ref().ID, func(pushed image.Pushed) error {
		return c.Amend(ctx, func(record *ledger.Record) {
			if !slices.Contains(record.Pushed, ledger.Pushed(pushed)) {
				record.Pushed = append(record.Pushed, ledger.Pushed(pushed))
			}
		})
	})
}

// finalImages deletes what was pushed once no pod needs it: after a Down that worked, or at the end of a run on somebody else's cluster.
func finalImages(site *Site) runner.Runnable {
	c, limit := site.Cluster, site.Timeouts.ForDown()
	limit.Failure = events.Leaked
	step := runner.Runnable{
		Name: "DeleteImages", Cluster: c.Name(), Limit: limit,
		If: func(runner.Status) bool {
			return len(c.Record().Pushed) > 0 && (c.Gone() || c.ToCleanUp() && !c.ToRemove())
		},
		Run: func(ctx context.Context, t runner.Task) error {
			err := deleteImages(ctx, t, c)
			if err != nil {
				c.Owe()
			}
			return notStarted(err, c.Directory())
		},
	}
	pushes := site.images.registry != "" && site.images.exist()
	if c.Policy.Fate != ledger.Keep && (pushes || len(c.Record().Pushed) > 0) {
		step.Describe = runner.Does("delete the images that were pushed for the cluster")
	}
	return step
}

// deleteImages leaves in the ledger only the images that another attempt may delete.
// It keeps their order, since an image is deleted only after the claim to it.
func deleteImages(ctx context.Context, t runner.Task, c *cluster.Handle) error {
	for _, pushed := range slices.Clone(c.Record().Pushed) {
		if err := image.Delete(ctx, image.Pushed(pushed)); errors.Is(err, image.ErrStays) {
			t.Noticef("the image %s@%s stays in the registry, since %v", pushed.Name, pushed.Manifest, err)
		} else if err != nil {
			return fmt.Errorf("delete the image %s: %w", pushed.Name, err)
		}
		_ = c.Amend(ctx, func(record *ledger.Record) { // at worst it is deleted again
			record.Pushed = slices.DeleteFunc(record.Pushed, func(other ledger.Pushed) bool { return other == pushed })
		})
	}
	return nil
}
