// Package performance holds the density and load specs, which hold a cluster
// to Kubernetes' scalability objectives at whatever size it has.
package performance

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/kubetest/kubetest/e2e/framework"
)

// The objectives are 99th percentiles.
const (
	startupLimit = 5 * time.Second
	callLimit    = time.Second
	listLimit    = 30 * time.Second
	// leastThroughput, in pods a second, is what a cluster must manage while it is filled.
	leastThroughput = 8
)

// Register adds the specs.
func Register() {
	framework.Describe("Scalability", framework.SIG("scalability"), framework.Feature("Performance"), func() {
		f := framework.New("performance")
		const densitySpec = "density: pods start in time on nodes that are already full"
		framework.It(densitySpec, framework.Slow, framework.Serial, func(ctx context.Context) {
			density(ctx, begin(ctx, f, "density"))
		})
		const loadSpec = "load: Deployments of mixed sizes are created, scaled and deleted in time"
		framework.It(loadSpec, framework.Slow, framework.Serial, func(ctx context.Context) {
			load(ctx, begin(ctx, f, "load"))
		})
	})
}

func density(ctx context.Context, t *trial) {
	timed := min(max(5*t.nodes, 20), 500, t.room/2)
	fill := min(t.nodes*t.podsPerNode, t.room-timed)

	ginkgo.By(fmt.Sprintf("filling %d nodes with %d pods", t.nodes, fill))
	for i, size := range split(fill, len(t.namespaces)) {
		t.create(ctx, group{namespace: t.namespaces[i], name: "fill", size: size})
	}
	t.awaitPods(ctx, fill)
	t.reportThroughput(t.pods.take())

	// The objectives hold for a steady churn, which the fill is not.
	ginkgo.By(fmt.Sprintf("timing %d more pods", timed))
	t.calls = framework.Must(scrape(ctx, t.f.Client))
	for i := range timed {
		t.pace(ctx, 1)
		t.createPod(ctx, t.namespaces[i%len(t.namespaces)], fmt.Sprintf("timed-%d", i))
	}
	t.awaitPods(ctx, fill+timed)
	t.reportStartup(t.pods.take())
	t.reportCalls(ctx)
	t.judge()
}

func load(ctx context.Context, t *trial) {
	// Scaling can add half as many again.
	total := min(t.nodes*t.podsPerNode, t.room*2/3)
	var groups []group
	for i, share := range split(total, len(t.namespaces)) {
		groups = append(groups, mixedGroups(t.namespaces[i], share)...)
	}

	ginkgo.By(fmt.Sprintf("creating %d Deployments with %d pods on %d nodes", len(groups), total, t.nodes))
	for _, g := range groups {
		t.pace(ctx, g.size)
		t.create(ctx, g)
	}
	t.awaitPods(ctx, total)

	ginkgo.By("scaling them by half, up and down in turn")
	for i := range groups {
		g := &groups[i]
		change := g.size / 2
		t.pace(ctx, change)
		if i%2 == 1 {
			change = -change
		}
		g.size, total = g.size+change, total+change
		t.scale(ctx, *g)
	}
	t.awaitPods(ctx, total)

	ginkgo.By("deleting them")
	for _, g := range groups {
		t.pace(ctx, g.size/2)
		t.remove(ctx, g)
	}
	t.awaitPods(ctx, 0)
	t.reportStartup(t.pods.take())
	t.reportCalls(ctx)
	t.judge()
}
