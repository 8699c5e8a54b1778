package pull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// largestBlob bounds a blob whose size is not known. Registries take far less.
const largestBlob = 1 << 40

var errDigest = errors.New("unexpected digest")

// blob downloads into the cache. Of several processes that want the same blob, one downloads it and the others wait.
func (r *repository) blob(ctx context.Context, digest v1.Hash, size int64, progress func(arrived int64)) error {
	partial := r.cache.partialPath(digest)
	lock := flock.New(partial + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	if r.cache.has(digest) {
		return nil
	}
	return r.retry(ctx, attempts, func() error {
		if err := r.resume(ctx, digest, size, progress); err != nil {
			return err
		}
		if !matches(partial, digest) {
			return errors.Join(fmt.Errorf("%w: the registry sent something else for %s", errDigest, digest), os.Remove(partial))
		}
		return os.Rename(partial, r.cache.blobPath(digest))
	})
}

// resume adds the rest of a blob to what earlier attempts, or earlier runs, have left.
func (r *repository) resume(ctx context.Context, digest v1.Hash, size int64, progress func(int64)) error {
	file, err := os.OpenFile(r.cache.partialPath(digest), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	have, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	header := http.Header{}
	if have > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	response, err := r.request(ctx, http.MethodGet, "blobs/"+digest.String(), header)
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return nil // there is no rest
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		have = 0
	}
	if err := file.Truncate(have); err != nil {
		return err
	}
	silence := time.AfterFunc(stall, func() { cancel(fmt.Errorf("no data for %v", stall)) })
	defer silence.Stop()
	_, err = io.Copy(file, io.TeeReader(io.LimitReader(response.Body, size-have), counter(func(n int) {
		silence.Reset(stall)
		have += int64(n)
		progress(have)
	})))
	return err
}

// counter is told the size of each write.
type counter func(n int)

func (c counter) Write(data []byte) (int, error) {
	c(len(data))
	return len(data), nil
}
