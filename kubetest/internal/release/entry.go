package release

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

var errDamaged = errors.New("damaged")

// entry is the path of a binary in the cache. It counts only once its record is beside it.
type entry string

// record vouches for an entry. Its own modification time is the entry's last use.
type record struct {
	Schema int    `json:"schema"`
	SHA256 string `json:"sha256"`
	Source Source `json:"source"`
	Stamp  stamp  `json:"stamp"`
}

const recordSchema = 1

// stamp changes whenever a file is written, replaced or has its mode changed.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
	Changed  int64 `json:"changed"`
}

func stampOf(path string) (stamp, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano()}, nil
}

func (e entry) recordPath() string {
	dir, name := filepath.Split(string(e))
	return dir + "." + name + ".json"
}

func (e entry) readRecord() (record, error) {
	var rec record
	data, err := os.ReadFile(e.recordPath())
	if err == nil && (json.Unmarshal(data, &rec) != nil || rec.Schema != recordSchema) {
		err = errDamaged
	}
	return rec, err
}

func (e entry) writeRecord(rec record) error {
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	return atomicfile.Write(e.recordPath(), data, 0o644)
}

// use returns nil if the entry is sound. It reads the binary only if that was
// touched since it was last verified. A read-only cache works too.
func (e entry) use() error {
	rec, err := e.readRecord()
	if err != nil {
		return err
	}
	now, err := stampOf(string(e))
	if err != nil {
		return err
	}
	if now == rec.Stamp && isExecutable(string(e)) {
		_ = os.Chtimes(e.recordPath(), time.Time{}, time.Now())
		return nil
	}
	if err := e.verify(rec); err != nil {
		return err
	}
	rec.Stamp = now
	_ = e.writeRecord(rec)
	return nil
}

func (e entry) verify(rec record) error {
	if !isExecutable(string(e)) {
		return errDamaged
	}
	if digest, err := digestOfFile(string(e)); err != nil || digest != rec.SHA256 {
		return errDamaged
	}
	return nil
}

// install moves file into place. The caller holds the entry's lock.
func (e entry) install(file, digest string, source Source) error {
	// Backdated, so that even a write within this tick of the clock changes the stamp.
	err := errors.Join(os.Chmod(file, 0o755), os.Chtimes(file, time.Time{}, time.Now().Add(-2*time.Second)),
		os.MkdirAll(filepath.Dir(string(e)), 0o755))
	if err != nil {
		return err
	}
	if err := os.Rename(file, string(e)); err != nil {
		return err
	}
	now, err := stampOf(string(e))
	if err != nil {
		return err
	}
	return e.writeRecord(record{recordSchema, digest, source, now})
}

func (e entry) remove() error {
	return errors.Join(os.RemoveAll(e.recordPath()), os.RemoveAll(string(e)))
}

func digestOf(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func digestOfFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return digestOf(file)
}
