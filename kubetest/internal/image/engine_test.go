//go:build testbed

package image

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const twoStages = `FROM scratch AS parts
LABEL test=%[1]s
COPY page /out/page
FROM scratch AS release
LABEL test=%[1]s stage=release
ARG FLAVOUR=plain
ENV FLAVOUR=$FLAVOUR
COPY --from=parts /out /srv
FROM scratch AS last
`

func TestTheEditLoopLeavesOneImageInARealEngine(t *testing.T) {
	b, label := newBuilder(t), fmt.Sprint("loop", os.Getpid())
	b.Env = append(os.Environ(), "CONTAINER_TOOL="+clitest.Engine())
	engine := func(args ...string) []string {
		t.Helper()
		output, err := exec.Command(clitest.Engine(), args...).Output()
		check(t, err)
		return strings.Fields(string(output))
	}
	names := func() []string {
		listed := engine("images", "--filter=label=test="+label, "--format={{.Repository}}:{{.Tag}}")
		return slices.Compact(slices.Sorted(slices.Values(listed)))
	}
	t.Cleanup(func() { engine(append([]string{"rmi"}, names()...)...) })
	write(t, b.Dir+"/build/Dockerfile", fmt.Sprintf(twoStages, label))
	const source = "{dockerfile: build/Dockerfile, context: ., target: release}"

	digests, first := map[string]string{}, 0
	for _, page := range []string{"one", "one", "one", "two", "three"} {
		write(t, b.Dir+"/page", page)
		built, image := build(t, b, source)
		if got := filesOf(t, image)["srv/page"]; got != page {
			t.Errorf("the image has the page %q, want %q", got, page)
		}
		if earlier, again := digests[page]; again && earlier != built.Digest {
			t.Errorf("an unchanged source gave %s, and then %s", earlier, built.Digest)
		}
		digests[page] = built.Digest
		if first == 0 {
			first = len(names())
		}
		if left := names(); len(left) != first || slices.Contains(left, "<none>:<none>") {
			t.Errorf("after the page %q the engine has %v", page, left)
		}
	}
	if held, _ := build(t, b, "{engine: '"+names()[0]+"'}"); held.Digest != digests["three"] {
		t.Errorf("the engine's image is %s, want %s", held.Digest, digests["three"])
	}
	for _, flavour := range []string{"mint", "mint", "lime"} {
		built, image := build(t, b, strings.Replace(source, "}", ", args: {FLAVOUR: "+flavour+"}}", 1))
		config, err := image.ConfigFile()
		check(t, err)
		if earlier, again := digests[flavour]; !slices.Contains(config.Config.Env, "FLAVOUR="+flavour) || again && earlier != built.Digest {
			t.Errorf("the argument %s gave %v in %s, after %q", flavour, config.Config.Env, built.Digest, earlier)
		}
		digests[flavour] = built.Digest
	}
	write(t, b.Dir+"/build/Dockerfile", strings.Replace(fmt.Sprintf(twoStages, label), "COPY page", "ENV A=b\nCOPY absent", 1))
	expectError(t, b, source, events.TestFailure, "absent")
	if left := names(); slices.Contains(left, "<none>:<none>") {
		t.Errorf("after a failed build the engine has %v", left)
	}
}
