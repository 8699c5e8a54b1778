package controlplane

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const preparedSchema = 2

// preparedStore is the default RBAC objects, as an earlier start of the same binary stored
// them. The API server then only checks them, where it would create them one by one.
// It holds nothing else, so that no two clusters share an identity or a credential.
type preparedStore struct {
	Schema  int           `json:"schema"`
	Binary  binaryStamp   `json:"binary"`
	Entries []storedEntry `json:"entries"`
}

type binaryStamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"` // nanoseconds since 1970
}

type storedEntry struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// preparedFile returns where the store is kept, or "" if there can be none:
// the user's flags may change the roles, or how they are stored.
func (p *Plane) preparedFile() (string, binaryStamp) {
	binary := p.config.Binaries[APIServer]
	info, err := os.Stat(binary)
	if err != nil || p.config.CacheDir == "" || len(p.config.Flags[APIServer]) > 0 {
		return "", binaryStamp{}
	}
	name := fmt.Sprintf("%x.%d.json.gz", sha256.Sum256([]byte(binary)), preparedSchema)
	return filepath.Join(p.config.CacheDir, "prepared", name), binaryStamp{info.Size(), info.ModTime().UnixNano()}
}

// loadPrepared fills an empty etcd, and reports whether it did. A file that is missing, stale or damaged is passed over.
func (p *Plane) loadPrepared(ctx context.Context, etcd clientv3.KV) (bool, error) {
	path, binary := p.preparedFile()
	store, err := readPrepared(path)
	if err != nil || store.Schema != preparedSchema || store.Binary != binary {
		return false, nil
	}
	const mostOperations = 128 // that etcd allows in a transaction
	for entries := range slices.Chunk(store.Entries, mostOperations) {
		var puts []clientv3.Op
		for _, entry := range entries {
			puts = append(puts, clientv3.OpPut(entry.Key, string(entry.Value)))
		}
		if _, err := etcd.Txn(ctx).Then(puts...).Commit(); err != nil {
			return false, fmt.Errorf("load %s into etcd: %w", path, err)
		}
	}
	return true, nil
}

// savePrepared must be called when the API server is ready, and before a user can reach it.
func (p *Plane) savePrepared(ctx context.Context, etcd clientv3.KV) error {
	path, binary := p.preparedFile()
	if path == "" {
		return nil
	}
	store := preparedStore{Schema: preparedSchema, Binary: binary}
	for _, resource := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		stored, err := etcd.Get(ctx, "/registry/"+resource+"/", clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, entry := range stored.Kvs {
			store.Entries = append(store.Entries, storedEntry{string(entry.Key), entry.Value})
		}
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(store), packer.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return atomicfile.Write(path, packed.Bytes(), 0o644)
}

func readPrepared(path string) (store preparedStore, err error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return store, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return store, err
	}
	data, err := io.ReadAll(unpacker) // to the end, where gzip verifies its checksum
	if err != nil {
		return store, err
	}
	err = json.Unmarshal(data, &store)
	return store, err
}
