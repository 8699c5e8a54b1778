//go:build bench

package owners_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/testutil/benchtest"
)

func TestTenTimesThePatternsAndSpecs(t *testing.T) {
	benchtest.Compare(t, benchtest.Row{Work: "CPU seconds for 5,000 owner patterns and 50,000 specs", Peer: "a tenth of both",
		AtMost: 12}, 5, ownAll(5000), ownAll(500))
}

// ownAll parses n patterns of four shapes, gives 10n specs their owners, and verifies the file.
func ownAll(n int) func(*testing.T) float64 {
	shapes := []string{"Component %d handles *", "* when area %d is busy", "Service * port %d *", "[Feature:F%d] *"}
	var file strings.Builder
	var specs []string
	file.WriteString("name,owner\n")
	for i := range n {
		pattern := fmt.Sprintf(shapes[i%len(shapes)], i)
		fmt.Fprintf(&file, "%s,team-%d\n", pattern, i)
		for j := range 10 {
			specs = append(specs, "[sig-apps] "+strings.ReplaceAll(pattern, "*", fmt.Sprint("a request of kind ", j)))
		}
	}
	return func(t *testing.T) float64 {
		runtime.GC()
		before := cpuSeconds(t)
		table, err := owners.Parse([]byte(file.String()))
		if err != nil {
			t.Fatal(err)
		}
		for i, spec := range specs {
			if got, want := table.Owner(spec), fmt.Sprint("team-", i/10); got != want {
				t.Fatalf("%s belongs to %s, want %s", spec, got, want)
			}
		}
		if problems := table.Verify(owners.Listing{Names: specs}); problems != nil {
			t.Fatal(problems[0])
		}
		return cpuSeconds(t) - before
	}
}

func cpuSeconds(t *testing.T) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
