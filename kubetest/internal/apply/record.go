package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const recordSchema = 1

// record is what later commands need to know of earlier ones on the same cluster.
type record struct {
	Schema int     `json:"schema"`
	Images []Image `json:"images,omitempty"`
	// Created holds the objects that were not there before we applied them. No others are ever deleted.
	Created []created `json:"created,omitempty"`
	// Listed holds the objects of each path that was applied.
	Listed map[string][]address `json:"listed,omitempty"`
	// Replaced holds the workloads whose pods UseImages deleted, until they have been waited for.
	Replaced []address `json:"replaced,omitempty"`

	file string
}

type created struct {
	address
	Stage stage `json:"stage"`
}

func loadRecord(dir string) (*record, error) {
	r := &record{Schema: recordSchema, Listed: map[string][]address{}, file: filepath.Join(dir, "applied.json")}
	data, err := os.ReadFile(r.file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && r.Schema != recordSchema {
		err = errors.New("another version of kubetest wrote it")
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.file, err)
	}
	return r, nil
}

func (r *record) save() error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.file, data, 0o600)
}

func (r *record) noteCreated(items []*item) error {
	if len(items) == 0 {
		return nil
	}
	for _, it := range items {
		if entry := (created{it.address, it.stage}); !slices.Contains(r.Created, entry) {
			r.Created = append(r.Created, entry)
		}
	}
	return r.save()
}

// prune deletes what the path once held and no path holds now. Otherwise a kept cluster
// would pass tests with a rule or a Secret that a new cluster lacks.
func (r *rollout) prune(ctx context.Context) error {
	if r.pruned || r.path == "" || slices.ContainsFunc(r.items, func(it *item) bool { return !it.located && it.stage != ownObjects }) {
		return nil
	}
	var now []address
	for _, it := range r.items {
		a, err := r.server.locate(ctx, it.address)
		if err != nil {
			return nil // in a later round
		}
		now = append(now, a)
	}
	before := r.record.Listed[r.path]
	r.record.Listed[r.path] = now
	listed := map[address]bool{}
	for _, addresses := range r.record.Listed {
		for _, a := range addresses {
			listed[a.anyVersion()] = true
		}
	}
	for _, a := range slices.Backward(before) {
		isIt := func(c created) bool { return c.anyVersion() == a.anyVersion() }
		if listed[a.anyVersion()] || !slices.ContainsFunc(r.record.Created, isIt) {
			continue
		}
		r.Log.Warn(fmt.Sprintf("deleting %s, which %s no longer holds", a, r.path))
		if err := r.server.delete(ctx, a); err != nil {
			return fmt.Errorf("delete %s: %w", a, err)
		}
		r.record.Created = slices.DeleteFunc(r.record.Created, isIt)
	}
	r.pruned = true
	return r.record.save()
}

// Remove deletes the objects that Apply created, for a cluster that outlives the run. It is repeatable.
func (c Cluster) Remove(ctx context.Context) error {
	if record, err := loadRecord(c.StateDir); err != nil || len(record.Created) == 0 {
		return err
	}
	r, err := c.newRollout()
	if err != nil {
		return err
	}
	// Custom resources go while their operator is still there to run their finalizers.
	order := func(c created) int {
		if c.groupKind() == crdKind {
			return 1
		}
		return slices.Index([]stage{ownObjects, -1, extensions, workloads, settings, definitions}, c.Stage)
	}
	var left []created
	for turn := range 6 {
		batch := slices.DeleteFunc(slices.Clone(r.record.Created), func(c created) bool { return order(c) != turn })
		for _, c := range batch {
			_ = r.server.delete(ctx, c.address) // all at once; the failures show below
		}
		limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
		for _, c := range batch {
			if failure := r.server.deleteAndWait(limited, c.address); failure != nil {
				left, err = append(left, c), errors.Join(err, fmt.Errorf("delete %s: %w", c.address, failure))
			}
		}
		cancel()
	}
	r.record.Created = left
	return errors.Join(err, r.record.save())
}

// deleteAndWait returns when the object is gone, or another has taken its name.
func (s *server) deleteAndWait(ctx context.Context, a address) error {
	var old metav1.PartialObjectMetadata
	if err := s.get(ctx, a, &old); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.delete(ctx, a); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var now metav1.PartialObjectMetadata
		err := s.get(ctx, a, &now)
		return apierrors.IsNotFound(err) || err == nil && now.UID != old.UID, nil
	})
}
