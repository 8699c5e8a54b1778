// Package podcover measures what the Go programs of a job's images execute in their pods.
//
// Each process of a program has a directory below the cluster's deployers.Ref.CoverDir, which it locks while it
// lives. It keeps a copy of its counters there, ten times a second and when it is told to stop, so little is lost however it ends.
package podcover

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/deployers"
)

const (
	// File is the name of the file that is added to a main package.
	File = "kubetest_cover.go"
	// StopSignal makes such a program write its counters, and then send itself SIGTERM. It cannot
	// listen for SIGTERM itself, since that would keep a program alive that does not handle it.
	StopSignal = "SIGPWR"
	// variable tells a program where to write.
	variable = "KUBETEST_COVER"
)

//go:embed recorder.go.txt
var recorder []byte

// BuildFlags returns those that build the main package in dir for coverage, without a change to its files. They need scratch until then.
func BuildFlags(dir, scratch string) ([]string, error) {
	added, actual := filepath.Join(dir, File), filepath.Join(scratch, File)
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{added: actual}})
	if err != nil {
		return nil, err
	}
	// The cover tool knows nothing of overlays, so it is given the actual file.
	script := fmt.Sprintf(`for word; do shift; [ "$word" = %s ] && word=%s; set -- "$@" "$word"; done; exec "$@"`,
		shellescape.Quote(added), shellescape.Quote(actual))
	overlayFile, scriptFile := filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "toolexec")
	err = errors.Join(
		os.WriteFile(actual, recorder, 0o644), os.WriteFile(overlayFile, overlay, 0o644), os.WriteFile(scriptFile, []byte(script), 0o644))
	return []string{"-cover", "-covermode=atomic", "-overlay=" + overlayFile, `-toolexec=/bin/sh "` + scriptFile + `"`}, err
}

// Variable returns what the image of a program must set. Each build has a directory of its own, since counters fit no other.
func Variable(programDigest string) string {
	return fmt.Sprintf("%s=%s", variable, path.Join(deployers.CoverMount, programDigest))
}
