package google

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const notesName = "balancers"

// notes is what Down learned while the API server answered. It is saved, since a repeated Down cannot ask again.
type notes struct {
	// Names are those of the resources that are known to be the cluster's.
	Names map[string]bool `json:"names"`
	// Held lists, by resource, the objects last seen with a finalizer of a controller whose work we cannot recognise.
	Held map[string][]string `json:"held"`
}

// recall returns what an earlier Down noted, if anything.
func (p *Project) recall() notes {
	saved, err := cloud.Load[notes](p.Ref, notesName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.Log.Warn(err.Error())
	}
	if err != nil || saved.Names == nil || saved.Held == nil {
		return notes{Names: map[string]bool{}, Held: map[string][]string{}}
	}
	return saved
}

// note takes all the exposers that one resource has now. A full disk must not stop Down, so it only warns.
func (o ownership) note(resource string, found []exposer) {
	known, held := len(o.Names), []string(nil)
	for _, e := range found {
		if resource == services {
			name := "a" + strings.ReplaceAll(string(e.UID), "-", "") // the cloud controller's, for each part of the balancer
			o.Names[name[:min(len(name), 32)]] = true
		}
		if slices.ContainsFunc(e.Finalizers, func(f string) bool { return f != balancerFinalizer && f != externalFinalizer }) {
			held = append(held, path.Join(resource, e.Namespace, e.Name))
		}
	}
	if len(o.Names) == known && slices.Equal(held, o.Held[resource]) {
		return
	}
	o.Held[resource] = held
	if err := cloud.Save(o.Ref, notesName, o.notes); err != nil {
		o.Log.Warn("note the cluster's balancers: " + err.Error())
	}
}

// doubt fails if a controller never finished with an object. Only a person can then tell that nothing is left.
func (o ownership) doubt() error {
	held := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(o.Held))...)))
	if len(held) == 0 {
		return nil
	}
	return fmt.Errorf("the cluster is gone, but finalizers still held %s; remove any balancer that was made for that "+
		"from the project %s, then delete %s and run --down again", strings.Join(held, ", "), o.ID, cloud.StateFile(o.Ref, notesName))
}
