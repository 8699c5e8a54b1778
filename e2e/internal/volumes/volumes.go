// Package volumes tests volumes that pods share over NFS, with a server that is itself a pod.
package volumes

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// Register adds the specs. They are Slow because a kernel's NFS server begins with a grace period.
func Register() {
	framework.Describe("An NFS volume", framework.SIG("storage"), framework.Feature("SharedVolumes"), framework.Slow, func() {
		f := framework.New("nfs")
		var s *server
		ginkgo.BeforeEach(func(ctx context.Context) {
			f.RequireReal(control.Containers)
			s = startServer(ctx, f)
		})

		framework.It("gives a pod the server's file", func(ctx context.Context) {
			s.run(ctx, client{name: "reader", volume: s.inline()})
		})

		framework.It("gives a pod the server's file through a claim", func(ctx context.Context) {
			s.run(ctx, client{name: "reader", volume: s.claim(ctx)})
		})

		framework.It("shows pods on two nodes each other's writes", func(ctx context.Context) {
			nodes := f.RequireNodes(ctx, 2)
			// Each stays until the other has written. A listing renews a client's cache of missing names.
			const exchange = `echo "from %[1]s" >%[1]s; until ls >/dev/null && [ -s %[2]s ]; do sleep 0.5; done; cat %[2]s`
			outputs := s.run(ctx,
				client{name: "left", node: nodes[0].Name, volume: s.inline(), script: fmt.Sprintf(exchange, "left", "right")},
				client{name: "right", node: nodes[1].Name, volume: s.inline(), script: fmt.Sprintf(exchange, "right", "left")})
			gomega.Expect(outputs).To(gomega.Equal([]string{"from right\n", "from left\n"}), "what the two pods read")
		})

		framework.It("refuses a write when it is mounted read-only", func(ctx context.Context) {
			volume := s.inline()
			volume.NFS.ReadOnly = true
			outputs := s.run(ctx, client{name: "writer", volume: volume, script: "touch refused 2>&1 || true"})
			gomega.Expect(outputs[0]).To(gomega.ContainSubstring("Read-only file system"), "what touch said")
			outputs = s.run(ctx, client{name: "reader", volume: s.inline(), script: "ls"})
			gomega.Expect(outputs[0]).NotTo(gomega.ContainSubstring("refused"), "the files on the server")
		})

		framework.It("keeps its data beyond a client and a restart of the server", func(ctx context.Context) {
			s.run(ctx, client{name: "writer", volume: s.inline(), script: "echo kept >data; touch " + restartFile})
			s.awaitRestart(ctx)
			outputs := s.run(ctx, client{name: "reader", volume: s.inline(), script: "cat data"})
			gomega.Expect(outputs[0]).To(gomega.Equal("kept\n"), "what the second client read")
		})

		framework.It("holds a pod back, with an event that names the cause, when it cannot be mounted", func(ctx context.Context) {
			volume := s.inline()
			volume.NFS.Path = "/not-exported"
			s.start(ctx, client{name: "reader", volume: volume})
			var failure mountFailure
			f.Await(ctx, control.PodStart, "a FailedMount event", func(ctx context.Context) (err error) {
				if failure, err = s.mountFailure(ctx, "reader"); err == nil && failure.message == "" {
					return errors.New("there is none")
				}
				return err
			})
			s.requireNFS(ctx, failure)
			gomega.Expect(failure.message).To(gomega.MatchRegexp(`(?s)Output: .*mounting \S+/not-exported failed`), "the event")
		})
	})
}
