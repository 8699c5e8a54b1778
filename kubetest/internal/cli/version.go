package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/kubetest/internal/config"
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
	b := build{
		Version: "(devel)", Commit: "unknown",
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Kubernetes: release.DefaultVersion,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version, b.Commit = cmp.Or(info.Main.Version, b.Version), commitOf(info)
	}
	return b
}

// commitOf falls back on the version, since "go install" stamps no commit: that names one, or its tag.
func commitOf(info *debug.BuildInfo) string {
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	if commit, err := module.PseudoVersionRev(info.Main.Version); err == nil {
		return commit
	}
	if semver.IsValid(info.Main.Version) {
		return "tags/" + info.Main.Version
	}
	return "unknown"
}

func (a App) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version and the commit", Args: noWords}
	output := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error { return a.printVersion(*output) }
	return cmd
}

func (a App) printVersion(output config.Output) error {
	b := version()
	if output.JSON {
		return printJSON(a.Stdout, b)
	}
	_, err := fmt.Fprintf(a.Stdout, "kubetest %s, commit %s, %s, %s; Kubernetes %s by default\n",
		b.Version, b.Commit, b.Go, b.Platform, b.Kubernetes)
	return err
}
