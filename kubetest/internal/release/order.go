package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/gofrs/flock"
)

// order is the binaries that this process has undertaken to put in the cache.
// It holds the lock of each until it is delivered, so others wait and share it.
type order struct {
	Fetcher
	release Release
	work    workDir
	source  Source // the one being asked
	last    bool   // no other source follows

	mu    sync.Mutex
	locks map[string]*flock.Flock
}

// newOrder locks names, which are sorted so that two runs cannot deadlock.
func (f Fetcher) newOrder(ctx context.Context, r Release, names []string) (_ *order, err error) {
	o := &order{Fetcher: f, release: r, locks: map[string]*flock.Flock{}}
	defer func() {
		if err != nil {
			o.close()
			err = fmt.Errorf("use the cache (KUBETEST_CACHE moves it): %w", err)
		}
	}()
	for _, name := range names {
		e := f.cache().entry(r, name)
		lock, err := f.cache().lock(ctx, string(e), func() { f.log().Warn("waiting for another run that is fetching " + name) })
		if err != nil {
			return nil, err
		}
		if err = e.use(); err == nil {
			_ = lock.Close()
			continue
		} else if errors.Is(err, errDamaged) {
			f.log().Warn(fmt.Sprintf("%s is damaged; replacing it", e))
		}
		o.locks[name] = lock
		if err := e.remove(); err != nil {
			return nil, err
		}
	}
	o.work, err = f.cache().newWorkDir()
	return o, err
}

// deliver moves a finished file of the work directory into the cache.
func (o *order) deliver(name, file, digest string) error {
	if err := o.cache().entry(o.release, name).install(file, digest, o.source); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.locks[name].Close()
	delete(o.locks, name)
	return nil
}

// save copies content into the work directory, for deliver.
func (o *order) save(content io.Reader) (path, digest string, err error) {
	file, err := os.CreateTemp(o.work.path, "copy-")
	if err != nil {
		return "", "", err
	}
	digest, err = digestOf(io.TeeReader(content, file))
	return file.Name(), digest, errors.Join(err, file.Close())
}

func (o *order) close() {
	o.work.remove()
	for _, lock := range o.locks {
		_ = lock.Close()
	}
}
