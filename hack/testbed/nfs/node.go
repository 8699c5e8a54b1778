package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/willscott/go-nfs-client/nfs"
)

// node is a file or a directory of the export. Each call on it is a call to the server.
// Links, owners and locks are left out.
type node struct {
	fs.Inode
	server *nfs.Target
}

func (n *node) path(child ...string) string {
	return path.Join(append([]string{".", n.Path(nil)}, child...)...)
}

func errno(err error) syscall.Errno {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, os.ErrNotExist):
		return syscall.ENOENT
	case errors.Is(err, os.ErrExist):
		return syscall.EEXIST
	case errors.Is(err, os.ErrPermission):
		return syscall.EACCES
	}
	return syscall.EIO
}

func fileType(isDir bool) uint32 {
	if isDir {
		return fuse.S_IFDIR
	}
	return fuse.S_IFREG
}

func (n *node) stat(file string, out *fuse.Attr) syscall.Errno {
	attr, err := n.server.Getattr(file)
	if err == nil {
		out.Mode = fileType(attr.IsDir()) | attr.FileMode&0o7777
		out.Size, out.Nlink, out.Mtime = attr.Filesize, attr.Nlink, uint64(attr.Mtime.Seconds)
	}
	return errno(err)
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return n.stat(n.path(), &out.Attr)
}

func (n *node) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if size, resized := in.GetSize(); resized {
		if err := n.server.Setattr(n.path(), nfs.Sattr3{Size: nfs.SetSize{SetIt: true, Size: size}}); err != nil {
			return errno(err)
		}
	}
	return n.stat(n.path(), &out.Attr)
}

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if failure := n.stat(n.path(name), &out.Attr); failure != 0 {
		return nil, failure
	}
	if known := n.GetChild(name); known != nil && known.Mode() == out.Mode&syscall.S_IFMT {
		return known, 0
	}
	return n.NewInode(ctx, &node{server: n.server}, fs.StableAttr{Mode: out.Mode & syscall.S_IFMT}), 0
}

func (n *node) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	listing, err := n.server.ReadDirPlus(n.path())
	var entries []fuse.DirEntry
	for _, entry := range listing {
		entries = append(entries, fuse.DirEntry{Name: entry.Name(), Mode: fileType(entry.IsDir())})
	}
	return fs.NewListDirStream(entries), errno(err)
}

func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if _, err := n.server.Mkdir(n.path(name), os.FileMode(mode).Perm()); err != nil {
		return nil, errno(err)
	}
	return n.Lookup(ctx, name, out)
}

func (n *node) Create(
	ctx context.Context, name string, _, mode uint32, out *fuse.EntryOut,
) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	if _, err := n.server.Create(n.path(name), os.FileMode(mode).Perm()); err != nil {
		return nil, nil, 0, errno(err)
	}
	child, failure := n.Lookup(ctx, name, out)
	return child, nil, fuse.FOPEN_DIRECT_IO, failure
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno {
	return errno(n.server.Remove(n.path(name)))
}

func (n *node) Rmdir(_ context.Context, name string) syscall.Errno {
	return errno(n.server.RmDir(n.path(name)))
}

func (n *node) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_DIRECT_IO, 0
}

func (n *node) Read(_ context.Context, _ fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	file, err := n.server.Open(n.path())
	if err != nil {
		return nil, errno(err)
	}
	count, err := file.ReadAt(into, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return fuse.ReadResultData(into[:count]), errno(err)
}

func (n *node) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	file, err := n.server.Open(n.path())
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		return 0, errno(err)
	}
	count, err := file.Write(data)
	return uint32(count), errno(err)
}
