// Package disks tests the life of a disk under a pod: provision, attach, mount,
// move, detach and delete. It uses the provisioner of the default StorageClass.
package disks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// Register adds the specs to Ginkgo's tree.
func Register() {
	framework.Describe("A pod's disk", framework.SIG("storage"), framework.Feature(control.PodDisks), func() {
		f := framework.New("disks")
		ginkgo.BeforeEach(func() { f.Require(control.PodDisks) })
		attachSpecs(f)
		dataSpecs(f)
		disruptiveSpecs(f)
	})
}

func attachSpecs(f *framework.Framework) {
	framework.It("follows the pod to another node, and is detached from both before it is deleted", func(ctx context.Context) {
		first, second := twoNodes(ctx, f)
		d := newDisk(ctx, f, "moving", "")
		hold(ctx, f, holder("first", first, d), d)
		f.DeletePod(ctx, "first")
		createPod(ctx, f, holder("second", second, d))
		took := d.awaitDetached(ctx, first)
		framework.Measure(control.Measurement{
			Name: "disk/detach", Value: took.Seconds(), Unit: "s", Limit: f.Info.Timeouts[control.DiskDetach].Seconds(),
		})
		f.AwaitReadyPods(ctx, "app=second", 1)
		d.awaitAttached(ctx, second)
		f.DeletePod(ctx, "second")
		d.remove(ctx, second)
	})

	framework.It("is detached when its provider is asked to, and asking again is success", func(ctx context.Context) {
		if _, err := f.Control().Disk(ctx, ""); errors.Is(err, errors.ErrUnsupported) {
			ginkgo.Skip(fmt.Sprintf("needs a way to ask the provider about a disk, which %s does not offer", f.Info.Deployment))
		}
		d := newDisk(ctx, f, "explicit", "")
		node := hold(ctx, f, holder("user", anyNode, d), d)
		f.DeletePod(ctx, "user")
		d.detach(ctx, node)
		d.awaitDetached(ctx, node)
		ginkgo.By("detaching the detached disk")
		d.detach(ctx, node)
		d.remove(ctx, node)
	})

	framework.It("gets its StorageClass's fstype in its PersistentVolume", func(ctx context.Context) {
		d := newDisk(ctx, f, "typed", "ext3")
		node := anyNode
		if d.volume == nil { // the class waits for a pod
			node = hold(ctx, f, holder("user", anyNode, d), d)
			f.DeletePod(ctx, "user")
		}
		gomega.Expect(d.volume.Spec.CSI.FSType).To(gomega.Equal("ext3"), "the fsType of PersistentVolume %s", d.volume.Name)
		d.remove(ctx, node)
	})
}

func dataSpecs(f *framework.Framework) {
	framework.It("gives a pod on another node what the first one wrote", func(ctx context.Context) {
		f.RequireReal(control.Containers)
		first, second := twoNodes(ctx, f)
		d, value := newDisk(ctx, f, "data", ""), rand.Text()
		hold(ctx, f, writing(holder("writer", first, d), value, d), d)
		f.DeletePod(ctx, "writer")
		d.awaitDetached(ctx, first)
		d.expectContent(ctx, second, value)
		d.remove(ctx, second)
	})

	framework.It("is formatted with its StorageClass's fstype, or else as ext4", func(ctx context.Context) {
		if _, simulated := f.Info.Feature(control.DiskFormats); simulated {
			f.RequireReal(control.DiskFormats)
		}
		f.RequireReal(control.Containers)
		typed, plain := newDisk(ctx, f, "typed", "ext3"), newDisk(ctx, f, "plain", "")
		mounts, node := run(ctx, f, shell("mounts", anyNode, "cat /proc/mounts", typed, plain), typed, plain)
		gomega.Expect(fsTypeAt(mounts, typed.path())).To(gomega.Equal("ext3"), "the file system of a class that asks for ext3")
		gomega.Expect(fsTypeAt(mounts, plain.path())).To(gomega.Equal("ext4"), "the file system of a class that names none")
		typed.remove(ctx, node)
		plain.remove(ctx, node)
	})

	framework.It("keeps every write when pods reuse two disks in quick succession", framework.Slow, func(ctx context.Context) {
		f.RequireReal(control.Containers)
		one, two := newDisk(ctx, f, "one", ""), newDisk(ctx, f, "two", "")
		node, written := anyNode, ""
		for round := range 3 {
			value := rand.Text()
			written += value + "\n"
			script := fmt.Sprintf("echo %[1]s >>%[2]s && echo %[1]s >>%[3]s && cat %[2]s %[3]s", value, one.file(), two.file())
			var read string
			read, node = run(ctx, f, shell(fmt.Sprint("round-", round), node, script, one, two), one, two)
			gomega.Expect(read).To(gomega.Equal(written+written), "the content of both disks in round %d", round)
		}
		one.remove(ctx, node)
		two.remove(ctx, node)
	})
}

// fsTypeAt returns the type of what /proc/mounts shows on top at path.
func fsTypeAt(mounts, path string) string {
	fsType := "nothing is mounted at " + path
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[1] == path {
			fsType = fields[2]
		}
	}
	return fsType
}
