// A plain Ginkgo suite whose fourth spec hangs.
package suite

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
)

func note(text string) {
	calls, err := os.OpenFile(os.Getenv("CALLS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		panic(err)
	}
	defer calls.Close()
	fmt.Fprintln(calls, text)
}

// lag keeps the second process from starting until the gate that LAG_UNTIL names is open.
func lag() {
	config, _ := ginkgo.GinkgoConfiguration()
	for gate := os.Getenv("LAG_UNTIL"); gate != "" && config.ParallelProcess == 2; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(gate); err == nil {
			return
		}
	}
}

func TestSuite(t *testing.T) {
	lag()
	ginkgo.Describe("the suite", ginkgo.Ordered, func() {
		ginkgo.It("notes its timeout", func() {
			config, _ := ginkgo.GinkgoConfiguration()
			note(fmt.Sprintf("timeout=%.0fh", config.Timeout.Hours()))
		})
		ginkgo.It("passes", func() {})
		ginkgo.It("passes again", func() {})
		ginkgo.It("hangs", func(ctx context.Context) {
			ginkgo.DeferCleanup(func() { note("cleanup") })
			note("hanging")
			if os.Getenv("DEAF") != "" {
				select {}
			}
			for gate := os.Getenv("FAIL_AT"); gate != ""; time.Sleep(10 * time.Millisecond) {
				if _, err := os.Stat(gate); err == nil {
					ginkgo.Fail("the gate is open")
				}
			}
			<-ctx.Done()
		})
		ginkgo.It("is never reached", func() {})
	})
	ginkgo.RunSpecs(t, "fixture")
}
