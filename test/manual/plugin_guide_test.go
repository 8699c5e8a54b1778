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
	guide := s.Read(filepath.Join(clitest.Root(t), "docs/guides/deployer.md"))
	s.Write(s.Bin+"/kubetest-deployer-demo", regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(guide)[1])
	var script string
	for _, command := range regexp.MustCompile(`(?m)^\$ (.*\n)`).FindAllStringSubmatch(guide, -1) {
		script += command[1]
	}
	s.Write(s.Bin+"/kubetest", "#!/bin/sh\nexec '"+s.Binary+"' \"$@\"\n")
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Dir, shell.Env = s.Dir, s.Env
	if output, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(output), `has the options {"size":"large"}`) {
		t.Errorf("%v\n%s", err, output)
	}
	s.Run("--deployment=demo", "--option=size=huge", "--up").Expect(2, "want one of: small, large")
	s.AssertClean()
}
