package cli

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
)

// variantMemory is what a small cluster and its tests are taken to need.
const variantMemory = 2 << 30

// matrixWidth returns how many variants the machine can run at once. They mostly wait, but for real nodes.
func matrixWidth(variants []lifecycle.Variant) int {
	width := 2 * runtime.GOMAXPROCS(0)
	if slices.ContainsFunc(variants, func(v lifecycle.Variant) bool { return v.Job.Clusters.Deployer.Name == "kind" }) {
		width /= 2
	}
	if free, known := freeMemory(); known {
		width = min(width, int(free/variantMemory))
	}
	return max(1, width/max(1, len(variants[0].Job.Clusters.Names)))
}

// freeMemory is what Linux says is available, within the limit of our container.
func freeMemory() (bytes int64, known bool) {
	info, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	if _, err := fmt.Sscan(rest, &bytes); err != nil {
		return 0, false
	}
	bytes <<= 10
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max")
	if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		bytes = min(bytes, limit)
	}
	return bytes, true
}
