package manual

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestTheGuideToWritingAPluginWorks(t *testing.T) {
	s := clitest.New(t)
	_, guide, _ := strings.Cut(s.Read(filepath.Join(clitest.Root(t), "docs/deployers.md")), "### As a plugin")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(guide, 2)
	s.Write(s.Bin+"/kubetest-deployer-demo", blocks[0][1])
	s.Write(s.Bin+"/kubetest", "#!/bin/sh\nexec '"+s.Binary+"' \"$@\"\n")
	shell := exec.CommandContext(t.Context(), "sh", "-ec", blocks[1][1])
	shell.Dir, shell.Env = s.Dir, s.Env
	if output, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(output), `has the options {"size":"large"}`) {
		t.Errorf("%v\n%s", err, output)
	}
	s.Run("--deployment=demo", "--option=size=huge", "--up").Expect(2, "want one of: small, large")
	s.AssertClean()
}
