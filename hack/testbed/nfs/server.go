package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"path"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/willscott/go-nfs"
)

// serve exports the directory that is its first argument. As the published image does,
// it answers to that directory's path and to "/".
func serve(args []string) error {
	if len(args) > 2 && args[0] == "-G" { // a group to own the directory, and this server has no owners
		args = args[2:]
	}
	if len(args) == 0 {
		return errors.New("want the directory to export")
	}
	listener, err := net.Listen("tcp", ":"+port)
	if err != nil {
		return err
	}
	fmt.Printf("Serving %s\nNFS started\n", args[0])
	return nfs.Serve(listener, export{dir: args[0], files: osfs.New(args[0])})
}

// export keeps no state: a file's handle is a digest of its path, and so outlives the server.
type export struct {
	dir   string
	files billy.Filesystem
}

func (e export) Mount(_ context.Context, _ net.Conn, request nfs.MountRequest) (nfs.MountStatus, billy.Filesystem, []nfs.AuthFlavor) {
	if asked := path.Clean(string(request.Dirpath)); asked != "/" && asked != e.dir {
		return nfs.MountStatusErrNoEnt, e.files, nil
	}
	return nfs.MountStatusOk, e.files, []nfs.AuthFlavor{nfs.AuthFlavorNull}
}

func (export) ToHandle(_ billy.Filesystem, names []string) []byte {
	digest := sha256.Sum256([]byte(path.Join(names...)))
	return digest[:]
}

// FromHandle searches the whole export, which in a test is small.
func (e export) FromHandle(handle []byte) (billy.Filesystem, []string, error) {
	var found []string
	_ = fs.WalkDir(os.DirFS(e.dir), ".", func(file string, _ fs.DirEntry, _ error) error {
		names := []string{}
		if file != "." {
			names = strings.Split(file, "/")
		}
		if !bytes.Equal(handle, e.ToHandle(e.files, names)) {
			return nil
		}
		found = names
		return fs.SkipAll
	})
	if found == nil {
		return nil, nil, &nfs.NFSStatusError{NFSStatus: nfs.NFSStatusStale}
	}
	return e.files, found, nil
}

func (export) Change(billy.Filesystem) billy.Change                        { return nil }
func (export) FSStat(context.Context, billy.Filesystem, *nfs.FSStat) error { return nil }
func (export) InvalidateHandle(billy.Filesystem, []byte) error             { return nil }
func (export) HandleLimit() int                                            { return math.MaxInt32 }
