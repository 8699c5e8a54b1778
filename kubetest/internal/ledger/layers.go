package ledger

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const layersDir = "layers"

// Layer is a step that has begun on a cluster: what it depended on, and how any process can undo it.
// Each has a file of its own, so that a step costs the same however many there are.
type Layer struct {
	Schema int    `json:"schema"`
	Step   string `json:"step"`
	// SetUp says that the step came before the first test.
	SetUp bool `json:"setUp,omitempty"`
	// First says that the step ran in the command that made the cluster.
	First bool `json:"first,omitempty"`
	// Definition identifies what the step is, whatever its name.
	Definition string    `json:"definition,omitempty"`
	Began      time.Time `json:"began,omitzero"`
	// Key is set only while the cluster is as the step made it from those inputs. Otherwise Unsure may say why not.
	Key    *Key   `json:"key,omitempty"`
	Unsure string `json:"unsure,omitempty"`

	// Tags mark the processes that the step left running.
	Tags    []string `json:"tags,omitempty"`
	Cleanup *Cleanup `json:"cleanup,omitempty"`
	// Objects says that the record of applied objects knows the step.
	Objects bool `json:"objects,omitempty"`
	// Permanent says that nothing takes back what the step did to the set-up.
	Permanent bool `json:"permanent,omitempty"`
	// Undone says that only the Objects or the Permanent effects are left.
	Undone bool `json:"undone,omitempty"`

	// Number orders the layers, and names the file.
	Number int `json:"-"`
}

// Key holds the digests of what a step could depend on, beside its definition and the steps below it.
type Key struct {
	Variables string `json:"variables,omitempty"`
	Images    string `json:"images,omitempty"`
	Objects   string `json:"objects,omitempty"`
	// Files has a digest for each path that the step may read.
	Files map[string]string `json:"files,omitempty"`
	// Inherited has a digest for each variable of the user's that it may read.
	Inherited map[string]string `json:"inherited,omitempty"`
}

// Layers returns those of the named cluster that can be read, the lowest first, and an error for the others.
func (l Ledger) Layers(name string) (layers []Layer, problems error) {
	entries, err := os.ReadDir(filepath.Join(l.clusterDir(name), layersDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".json"))
		if err != nil {
			continue // a write that was cut short
		}
		layer := Layer{Number: number}
		if err := readVersioned(l.LayerPath(name, layer), &layer); err == nil {
			layers = append(layers, layer)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = errors.Join(problems, err)
		}
	}
	slices.SortFunc(layers, func(a, b Layer) int { return a.Number - b.Number })
	return layers, problems
}

// LayerPath names the file of one of a cluster's layers.
func (l Ledger) LayerPath(name string, layer Layer) string {
	return filepath.Join(l.clusterDir(name), layersDir, strconv.Itoa(layer.Number)+".json")
}

// SaveLayer writes a layer in place of the one of its number.
func (e *Entry) SaveLayer(layer Layer) error {
	layer.Schema = schema
	path := e.run.ledger.LayerPath(e.Ref.Name, layer)
	data, err := json.MarshalIndent(layer, "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

// DropLayer removes a layer, which works on a full disk too.
func (e *Entry) DropLayer(layer Layer) error {
	return os.RemoveAll(e.run.ledger.LayerPath(e.Ref.Name, layer))
}
