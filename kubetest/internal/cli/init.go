package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/project"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

func (a App) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a " + config.FileName + " for the project here", Args: noWords,
		Long: "Init reads the project's manifests, charts, Dockerfiles and Go files, writes a " + config.FileName + " and prints it.\n" +
			"Its comments say what to check. It runs none of the project's code, and never overwrites a file.",
		RunE: func(*cobra.Command, []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			proposal, err := project.Propose(os.DirFS(dir), filepath.Base(dir))
			if err != nil {
				return fmt.Errorf("read the project: %w", err)
			}
			text := proposal.YAML(runtime.GOOS)
			if err := createFile(config.FileName, text); errors.Is(err, fs.ErrExist) {
				return usage.Errorf("%s exists, and is left as it is; to have a new one written, move it away", config.FileName)
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Stdout, "wrote %s:\n\n%s", config.FileName, text)
			return err
		},
	}
}

// createFile writes a file that does not exist yet, whole or not at all.
func createFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
