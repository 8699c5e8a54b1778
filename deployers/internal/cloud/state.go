package cloud

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

const stateSchema = 1

type envelope[T any] struct {
	Schema int `json:"schema"`
	State  T   `json:"state"`
}

// StateFile is where Save writes.
func StateFile(ref deployers.Ref, name string) string {
	return filepath.Join(ref.StateDir, name+".json")
}

// Save keeps what one call learned for later ones. Down must work without it.
func Save[T any](ref deployers.Ref, name string, state T) error {
	data, err := json.Marshal(envelope[T]{stateSchema, state})
	if err != nil {
		return err
	}
	return atomicfile.Write(StateFile(ref, name), data, 0o600)
}

// Load reads what Save wrote.
func Load[T any](ref deployers.Ref, name string) (T, error) {
	var saved envelope[T]
	data, err := os.ReadFile(StateFile(ref, name))
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && saved.Schema != stateSchema {
		err = fmt.Errorf("it has schema %d; use the kubetest that made it", saved.Schema)
	}
	if err != nil {
		return saved.State, fmt.Errorf("read the state of cluster %s: %w", ref.Name, err)
	}
	return saved.State, nil
}
