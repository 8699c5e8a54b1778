//go:build bench

package images_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
)

func TestTenTimesTheOpaqueDirectories(t *testing.T) {
	row := benchtest.Row{Work: "seconds to unpack an image with 10,000 opaque directories", Peer: "a tenth of them", AtMost: 12}
	benchtest.Compare(t, row, 3, unpackOpaque(10000), unpackOpaque(1000))
}

// unpackOpaque loads an image whose second layer empties each of n directories.
func unpackOpaque(n int) func(*testing.T) float64 {
	var lower, upper []entry
	for i := range n {
		lower = append(lower, file(fmt.Sprintf("%d/old/file", i), ""))
		upper = append(upper, file(fmt.Sprintf("%d/.wh..wh..opq", i), ""), file(fmt.Sprintf("%d/new", i), ""))
	}
	return func(t *testing.T) float64 {
		start := time.Now()
		image := load(t, lower, upper)
		took := time.Since(start)
		if left, err := os.ReadDir(image.Root + "/0"); err != nil || len(left) != 1 || left[0].Name() != "new" {
			t.Fatalf("an opaque directory holds %v: %v", left, err)
		}
		return took.Seconds()
	}
}
