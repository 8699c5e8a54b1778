package sandbox

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"io"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// request has one of its first four fields set. It comes with a socket for
// the replies and, for Run and Exec, the streams. Each byte that is then
// written to that socket is a signal for the process, and closing it kills.
type request struct {
	SetUp *Config
	Dial  string
	Run   *Container
	Exec  *Command
	In    int64
}

// reply answers a request. A second one reports the end of a process.
type reply struct {
	Error    string
	Process  int64
	ExitCode int
}

const (
	headerSize = 4
	maxFiles   = 4
)

// send writes a length, to which the files are attached, and then the message. Gob keeps arguments byte for byte.
func send[Message any](conn *net.UnixConn, message Message, files ...*os.File) error {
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

func receive[Message any](conn *net.UnixConn, message *Message) ([]*os.File, error) {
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

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
