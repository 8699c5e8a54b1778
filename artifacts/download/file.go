package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

var errTooLarge = final{errors.New("larger than the limit of 4 GiB")}

// File downloads address, of up to 4 GiB, to path and returns its SHA-256 digest,
// which matches the one published at address + ".sha256". Nothing is at path until then.
func (c Client) File(ctx context.Context, address, path string) (digest string, err error) {
	s := c.open(address)
	defer s.close()
	want, err := s.checksum(ctx, address)
	if err != nil {
		return "", describe(ctx, address+".sha256", err)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return "", err
	}
	s.failures = 0
	t := &transfer{session: s, address: address, file: file, hash: sha256.New()}
	digest, err = t.run(ctx, want)
	s.Progress(s.name, t.done, t.done)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return "", describe(ctx, address, err)
	}
	return digest, nil
}

// checksum reads a bare digest, or a line as sha256sum prints it.
func (s *session) checksum(ctx context.Context, address string) (digest string, err error) {
	_, err = s.text(ctx, address+".sha256", func(text string) error {
		for word := range strings.FieldsSeq(strings.TrimPrefix(text, "\uFEFF")) {
			if raw, err := hex.DecodeString(word); err == nil && len(raw) == sha256.Size {
				digest = hex.EncodeToString(raw)
				return nil
			}
			break
		}
		return fmt.Errorf("%.40q is not a SHA-256 checksum", text)
	})
	return digest, err
}

// transfer is a file on its way.
type transfer struct {
	*session
	address     string
	file        *os.File
	hash        hash.Hash
	done, total int64
}

func (t *transfer) run(ctx context.Context, want string) (string, error) {
	furthest := int64(0)
	for {
		err := t.rest(ctx)
		if err == nil {
			got := hex.EncodeToString(t.hash.Sum(nil))
			if got == want {
				return got, nil
			}
			// Either of the two may have been garbled on the way.
			if want, err = t.checksum(ctx, t.address); err != nil {
				return "", err
			}
			if got == want {
				return got, nil
			}
			err = errors.Join(fmt.Errorf("checksum mismatch: got %s, want %s", got, want), t.restart())
		} else if t.done > furthest {
			furthest = t.done
			t.failures--
		}
		if err := t.pause(ctx, err); err != nil {
			return "", err
		}
	}
}

// rest appends what is still missing.
func (t *transfer) rest(ctx context.Context) error {
	header := http.Header{}
	if t.done > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", t.done))
	}
	response, err := t.get(ctx, t.address, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		if err := t.restart(); err != nil {
			return err
		}
	} else if got := response.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", t.done)) {
		return errors.Join(fmt.Errorf("asked for byte %d on, got %s %q", t.done, response.Status, got), t.restart())
	}
	if response.ContentLength > maxFile-t.done {
		return errTooLarge
	}
	if t.total = -1; response.ContentLength >= 0 {
		t.total = t.done + response.ContentLength
	}
	_, err = io.CopyBuffer(t, response.Body, make([]byte, 256<<10))
	return err
}

func (t *transfer) Write(p []byte) (int, error) {
	if t.done+int64(len(p)) > maxFile {
		return 0, errTooLarge
	}
	if _, err := t.file.WriteAt(p, t.done); err != nil {
		return 0, final{err}
	}
	t.hash.Write(p)
	if t.done += int64(len(p)); t.done != t.total {
		t.Progress(t.name, t.done, t.total)
	}
	return len(p), nil
}

func (t *transfer) restart() error {
	if t.done == 0 {
		return nil // ext4 flushes a file that was truncated to nothing when it is closed
	}
	t.done = 0
	t.hash.Reset()
	if err := t.file.Truncate(0); err != nil {
		return final{err}
	}
	return nil
}
