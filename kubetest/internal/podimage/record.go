// Package podimage knows which images a cluster has been given and which of them its pods run. It
// goes by the IDs that pods report, so it holds whoever else has loaded or pulled an image of the same name.
package podimage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/kubetest/internal/image"
)

const recordSchema = 1

// Image is one of the job's images, as a cluster has it.
type Image struct {
	// Name is how manifests refer to it.
	Name string `json:"name"`
	// Digest is that of its configuration, which is its ID.
	Digest string `json:"digest"`
	// Pushed is its name in a registry. It is empty for an image that was loaded.
	Pushed string `json:"pushed,omitempty"`
	// Optional says that no pod has to run it.
	Optional bool `json:"optional,omitempty"`
	// Deployers says that an option of the deployer names it, and not the job's images.
	Deployers bool `json:"deployers,omitempty"`
	// SetUpPods ran it before some command's first test. They count for later commands, which keep that set-up.
	SetUpPods []types.UID `json:"setUpPods,omitempty"`
}

// reference is the name by which pods get the image.
func (i Image) reference() string { return cmp.Or(i.Pushed, image.LocalName(i.Name, i.Digest)) }

func (i Image) variable() string {
	return "KUBETEST_IMAGE_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(image.ShortName(i.Name)))
}

// record is what later commands need to know of earlier ones on the same cluster.
type record struct {
	Schema int     `json:"schema"`
	Images []Image `json:"images,omitempty"`
	// Unready holds the workloads whose pods were replaced, until they have been waited for.
	Unready []corev1.ObjectReference `json:"unready,omitempty"`
}

func recordFile(stateDir string) string { return filepath.Join(stateDir, "images.json") }

func loadRecord(stateDir string) (record, error) {
	file := recordFile(stateDir)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return migrate(stateDir), nil
	}
	var r record
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && r.Schema != recordSchema {
		err = errors.New("a newer kubetest wrote it")
	}
	if err != nil {
		return r, fmt.Errorf("read %s: %w", file, err)
	}
	return r, nil
}

// migrate reads the images that the first release kept among the applied objects. That file's faults are for its owner to report.
func migrate(stateDir string) record {
	var old struct{ Images []Image }
	data, _ := os.ReadFile(filepath.Join(stateDir, "applied.json"))
	_ = json.Unmarshal(data, &old)
	return record{Schema: recordSchema, Images: old.Images}
}

func (r record) save(stateDir string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(recordFile(stateDir), data, 0o600)
}

func indexOf(images []Image, name string) int {
	return slices.IndexFunc(images, func(i Image) bool { return image.Canonical(i.Name) == image.Canonical(name) })
}

// Variables tell commands each image's name on a cluster: controller:latest is in KUBETEST_IMAGE_CONTROLLER.
func Variables(stateDir string) (env []string, err error) {
	r, err := loadRecord(stateDir)
	for _, i := range r.Images {
		if !i.Deployers {
			env = append(env, i.variable()+"="+i.reference())
		}
	}
	return env, err
}
