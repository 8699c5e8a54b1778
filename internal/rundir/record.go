package rundir

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	// maxBacklog bounds the events that wait for room on a full disk.
	maxBacklog = 32 << 20
	// maxEventLine is far above the plan of 100,000 specs.
	maxEventLine = 256 << 20
)

// record appends to events.jsonl. The file is always a prefix of the run: with
// a gap in it, a replay could miss a failure and still find the End.
type record struct {
	file    io.WriteCloser
	backlog []byte
	stopped bool
}

func (r *record) append(line []byte) error {
	if r.stopped = r.stopped || len(r.backlog) > maxBacklog; r.stopped {
		return nil // the write that began the backlog has been reported
	}
	r.backlog = append(append(r.backlog, line...), '\n')
	return r.flush()
}

func (r *record) flush() error {
	if len(r.backlog) == 0 {
		return nil
	}
	n, err := r.file.Write(r.backlog)
	r.backlog = r.backlog[n:]
	return err
}

func (r *record) close() error {
	r.stopped = true
	return errors.Join(r.flush(), r.file.Close())
}

// replay gives each event of a record to visit, until it returns false. A last
// line without its end was torn by a crash and is ignored. It returns the length of what it read.
func replay(path string, visit func(events.Event) bool) (length int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return replayFrom(file, path, visit)
}

// replayFrom is replay for a file that is open.
func replayFrom(file io.Reader, path string, visit func(events.Event) bool) (length int64, err error) {
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxEventLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for n := 1; lines.Scan(); n++ {
		length += int64(len(lines.Bytes()))
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark)))
		if len(line) == 0 {
			continue
		}
		var e events.Event
		if err := json.Unmarshal(line, &e); err != nil {
			return 0, fmt.Errorf("%s:%d: not an event: %w", path, n, err)
		}
		if e.Run != nil && e.Run.Schema > events.Schema {
			return 0, newerSchema(path, e.Run.Schema)
		}
		if !visit(e) {
			break
		}
	}
	if err := lines.Err(); err != nil {
		return 0, fmt.Errorf("read %s: %w", path, err)
	}
	return length, nil
}

const byteOrderMark = "\ufeff"

func newerSchema(path string, schema int) error {
	return fmt.Errorf("%s has schema %d and this kubetest reads %d: use a newer kubetest", path, schema, events.Schema)
}
