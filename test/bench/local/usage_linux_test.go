//go:build bench

package local

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// usage is what a program has cost so far.
type usage struct {
	cpuSeconds float64
	peakMiB    int
}

// profile holds the usage of a cluster's programs, by name.
type profile map[string]usage

func profileOf(box *clitest.Sandbox) profile {
	const ticksPerSecond, userField, systemField = 100, 11, 12
	p := profile{}
	for _, pid := range box.Processes() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(stat), "(")
		name, rest, alive := strings.Cut(rest, ")")
		_, peak, measured := strings.Cut(string(status), "VmHWM:")
		if !alive || !measured {
			continue
		}
		user, _ := strconv.Atoi(strings.Fields(rest)[userField])
		system, _ := strconv.Atoi(strings.Fields(rest)[systemField])
		kib, _ := strconv.Atoi(strings.Fields(peak)[0])
		p[name] = usage{p[name].cpuSeconds + float64(user+system)/ticksPerSecond, p[name].peakMiB + kib>>10}
	}
	return p
}

func (p profile) since(before profile) profile {
	spent := profile{}
	for name, u := range p {
		spent[name] = usage{u.cpuSeconds - before[name].cpuSeconds, u.peakMiB}
	}
	return spent
}

func (p profile) cpuSeconds() (total float64) {
	for _, u := range p {
		total += u.cpuSeconds
	}
	return total
}

func (p profile) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		parts = append(parts, fmt.Sprintf("%s %.1f s, %d MiB", name, p[name].cpuSeconds, p[name].peakMiB))
	}
	return fmt.Sprintf("%.1f CPU-seconds (%s)", p.cpuSeconds(), strings.Join(parts, "; "))
}

func load() string {
	text, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(text), " ")
	return minute
}
