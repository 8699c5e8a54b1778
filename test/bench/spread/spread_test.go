//go:build bench

// Package spread measures how close several clusters come to a perfect division of a suite.
package spread

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func TestAWaitBoundSuiteOnFourClusters(t *testing.T) {
	const clusters, specs, rounds = 4, 60, 3
	var shape fakesuite.Shape
	var total time.Duration
	random := rand.New(rand.NewPCG(1, 1))
	for i := range specs {
		sleep := time.Duration(200+random.IntN(1800)) * time.Millisecond
		shape.Specs, total = append(shape.Specs, fakesuite.Node{Text: fmt.Sprint("waits ", i), Line: i, Sleep: sleep}), total+sleep
	}
	ideal := total.Seconds() / clusters
	tr := fakesuite.Build(t).Trial(t, shape)

	for _, flags := range [][]string{{"--dump=blind"}, {"--dump=informed", "--timings=blind"}} {
		var took []float64
		for range rounds {
			tr.Run(tr.Args(append(flags, fmt.Sprint("--clusters=", clusters))...)...).Expect(0)
			steps := tr.Result(flags[0][len("--dump="):]).Steps
			took = append(took, steps[slices.IndexFunc(steps, func(s events.Step) bool { return s.Name == "Test" })].Seconds)
		}
		slices.Sort(took)
		fmt.Printf("%d specs on %d clusters, timings %-5t  test phase %.1f s, ideal %.1f s, ratio %.2f (median of %d)\n",
			specs, clusters, len(flags) > 1, took[rounds/2], ideal, took[rounds/2]/ideal, rounds)
	}
}
