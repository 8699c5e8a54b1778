package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/kubetest/kubetest/artifacts/download"
)

// fromOfficial downloads single binaries, and then the tarballs of those that
// are not published singly.
func (o *order) fromOfficial(ctx context.Context) error {
	address := o.address(o.release)
	downloader := o.client(address)
	downloader.Impatient = !o.last

	names := o.missing()
	errs := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		if catalog()[name].part == server && runtime.GOOS != "linux" && o.release.Variant == "" {
			errs[i] = fmt.Errorf("server binaries are not published for %s", runtime.GOOS)
			continue
		}
		group.Go(func() {
			o.log().Info(fmt.Sprintf("downloading %s %s", name, o.release.Version))
			file := filepath.Join(o.work.path, name)
			from := address + "/bin/" + hostPlatform + "/" + name
			if isTarball(name) {
				from = address + "/" + name
			}
			digest, err := downloader.File(ctx, from, file)
			if errs[i] = err; err == nil {
				errs[i] = o.deliver(name, file, digest)
			}
		})
	}
	group.Wait()

	packed := map[part][]string{}
	first := map[part]int{}
	for i, name := range names {
		if p := catalog()[name].part; p != "" && errors.Is(errs[i], download.ErrNotFound) {
			if packed[p] = append(packed[p], name); len(packed[p]) == 1 {
				first[p] = i
			} else {
				errs[i] = nil // the first speaks for the tarball
			}
		}
	}
	for p, names := range packed {
		group.Go(func() {
			file := filepath.Join(o.work.path, p.tarball())
			_, err := downloader.File(ctx, address+"/"+p.tarball(), file)
			if err == nil {
				err = o.pick(ctx, file, names)
			}
			if !errors.Is(err, download.ErrNotFound) {
				errs[first[p]] = err
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}
