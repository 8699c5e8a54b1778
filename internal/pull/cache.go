package pull

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

// cache is a directory that holds blobs by their digests, and the digest that each tag last had.
type cache string

func openCache(dir string) (cache, error) {
	c := cache(filepath.Join(dir, "registry"))
	for _, part := range []string{"blobs", "partial", "tags"} {
		if err := os.MkdirAll(filepath.Join(string(c), part), 0o700); err != nil {
			return "", err
		}
	}
	return c, nil
}

func (c cache) blobPath(digest v1.Hash) string { return filepath.Join(string(c), "blobs", digest.Hex) }

func (c cache) partialPath(digest v1.Hash) string {
	return filepath.Join(string(c), "partial", digest.Hex)
}

func (c cache) tagPath(reference string) string {
	sum := sha256.Sum256([]byte(reference))
	return filepath.Join(string(c), "tags", hex.EncodeToString(sum[:]))
}

// has reads the whole blob, since a crash or a full disk may have damaged it.
func (c cache) has(digest v1.Hash) bool { return matches(c.blobPath(digest), digest) }

func matches(path string, digest v1.Hash) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	found, _, err := v1.SHA256(file)
	return err == nil && found == digest
}

func (c cache) manifest(digest v1.Hash) (m manifest, found bool) {
	raw, err := os.ReadFile(c.blobPath(digest))
	if err == nil {
		m, err = parseManifest(raw)
	}
	return m, err == nil && m.digest == digest
}

func (c cache) tagged(reference string) (m manifest, found bool) {
	text, _ := os.ReadFile(c.tagPath(reference))
	digest, err := v1.NewHash(string(text))
	if err != nil {
		return m, false
	}
	return c.manifest(digest)
}

func (c cache) putManifest(m manifest) error {
	return atomicfile.Write(c.blobPath(m.digest), m.raw, 0o600)
}

func (c cache) putTag(reference string, digest v1.Hash) error {
	return atomicfile.Write(c.tagPath(reference), []byte(digest.String()), 0o600)
}
