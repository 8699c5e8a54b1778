package ginkgo

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// writeLauncher returns the script that the CLI starts for each process. The CLI wants a name that
// ends in .test, runs it in the directory that it is in, and would keep its stderr to itself.
func (s *Suite) writeLauncher(scratch, profiles string) (string, error) {
	q := shellescape.Quote
	cover := ""
	if profiles != "" {
		cover = " -test.coverprofile=" + q(filepath.Join(profiles, filepath.Base(scratch))) + "-$$"
	}
	script := fmt.Sprintf("#!/bin/sh\ncd %s && exec %s \"$@\"%s 2>%s/stderr-$$\n", q(s.Program.Dir), q(s.Program.Path), cover, q(scratch))
	path := filepath.Join(scratch, "suite.test")
	return path, driver.WriteScript(path, script)
}

// copyWorkerErrors passes on what the processes wrote to stderr and Ginkgo did not catch, such as a panic.
func copyWorkerErrors(to io.Writer, scratch string) {
	entries, _ := os.ReadDir(scratch)
	for _, entry := range entries {
		info, err := entry.Info()
		if matched, _ := filepath.Match("stderr-*", entry.Name()); !matched || err != nil || info.Size() == 0 {
			continue
		}
		if file, err := os.Open(filepath.Join(scratch, entry.Name())); err == nil {
			fmt.Fprint(to, "\nThe stderr of one of the suite's processes:\n")
			_, _ = io.Copy(to, file)
			_ = file.Close()
		}
	}
}
