package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// build is what the Go toolchain stamped into this binary.
type build struct {
	Version    string `json:"version"`
	Commit     string `json:"commit"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
	Kubernetes string `json:"defaultKubernetes"`
}

func version() build {
	b := build{Version: "(devel)", Commit: "unknown", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Kubernetes: release.DefaultVersion}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return b
}

func (b build) String() string { return b.Version }

func (a App) versionCommand() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{Use: "version", Short: "Print the version and the commit", Args: noWords}
	output.define(cmd.Flags())
	cmd.RunE = func(*cobra.Command, []string) error {
		b := version()
		if output.json {
			return printJSON(a.Stdout, b)
		}
		_, err := fmt.Fprintf(a.Stdout, "kubetest %s, commit %s, %s, %s; Kubernetes %s by default\n", b.Version, b.Commit, b.Go, b.Platform, b.Kubernetes)
		return err
	}
	return cmd
}
