// Package fdpass sends messages, with open files attached, between processes of this binary.
package fdpass

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	headerSize = 4
	maxFiles   = 4
)

// Send writes a length, to which the files are attached, and then the message. Gob keeps arguments byte for byte.
func Send[Message any](conn *net.UnixConn, message Message, files ...*os.File) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(message); err != nil {
		return err
	}
	var descriptors []int
	for _, file := range files {
		raw, err := file.SyscallConn() // Fd would make a shared socket blocking
		if err == nil {
			err = raw.Control(func(fd uintptr) { descriptors = append(descriptors, int(fd)) })
		}
		if err != nil {
			return err
		}
	}
	_, _, err := conn.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(body.Len())), unix.UnixRights(descriptors...), nil)
	runtime.KeepAlive(files)
	if err == nil {
		_, err = body.WriteTo(conn)
	}
	return err
}

// Receive reads a message, and returns its files.
func Receive[Message any](conn *net.UnixConn, message *Message) ([]*os.File, error) {
	header, attached := make([]byte, headerSize), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, attachedSize, _, _, err := conn.ReadMsgUnix(header, attached)
	if err != nil {
		return nil, err
	}
	if n < headerSize {
		return nil, io.ErrUnexpectedEOF
	}
	files, err := attachedFiles(attached[:attachedSize])
	if err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(header))
	if _, err := io.ReadFull(conn, body); err != nil {
		return files, err
	}
	return files, gob.NewDecoder(bytes.NewReader(body)).Decode(message)
}

func attachedFiles(attached []byte) ([]*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(attached)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range descriptors {
		files = append(files, os.NewFile(uintptr(fd), "received"))
	}
	return files, err
}

// Close closes files that have been sent or used.
func Close(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Pair returns two connected sockets: one to use, and one to hand to another process.
func Pair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(pair[1]), "socket")
	if ours, err = Conn(os.NewFile(uintptr(pair[0]), "socket")); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// Conn takes over a Unix socket.
func Conn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// FileOf turns a connection or a listener of package net into a file to send, and closes it.
func FileOf(socket io.Closer) (*os.File, error) {
	defer socket.Close()
	return socket.(interface{ File() (*os.File, error) }).File()
}
