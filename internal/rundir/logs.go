package rundir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Log creates a file under logs/ and returns a writer that redacts into it, and
// its path relative to the run directory. The name, which may have a directory
// part, is made safe and unique, and gets ".log" unless it ends in a known extension.
//
// The writer is safe for concurrent use and never fails, so that a full disk
// does not break the program that is logging; Err reports the trouble. Even
// with an error, Log returns a writer, which discards, and an empty path.
func (d *Dir) Log(name string) (io.WriteCloser, string, error) {
	file, relative, err := d.createLog(logPath(d.options.Redactor.String(name)))
	if err != nil {
		d.fail(err)
		return d.options.Redactor.Writer(io.Discard), "", writeError(err)
	}
	d.fail(d.files.add(written, relative))
	log := &logFile{dir: d, file: file, redacted: d.options.Redactor.Writer(file)}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logs[log] = true
	return log, relative, nil
}

func (d *Dir) createLog(stem, extension string) (*os.File, string, error) {
	if err := os.MkdirAll(d.join(path.Dir(stem)), 0o755); err != nil {
		return nil, "", err
	}
	for {
		relative := stem + extension
		if n := d.nextLogNumber(relative); n > 1 {
			relative = fmt.Sprintf("%s-%d%s", stem, n, extension)
		}
		file, err := os.OpenFile(d.join(relative), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o644)
		if !errors.Is(err, fs.ErrExist) {
			return file, relative, err
		}
	}
}

// nextLogNumber counts the uses of a name, so that a spec repeated 10,000 times does not probe every earlier file.
func (d *Dir) nextLogNumber(name string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logNames[name]++
	return d.logNames[name]
}

// ownLog returns a log's path relative to the directory, having copied it in if it was absolute.
func (d *Dir) ownLog(source string) string {
	if !filepath.IsAbs(source) {
		return source
	}
	relative, done := d.copied[source]
	if !done {
		relative = d.copyLog(source)
		d.copied[source] = relative
	}
	return relative
}

func (d *Dir) copyLog(source string) string {
	here := d.path
	if !within(here, source) {
		here, _ = filepath.EvalSymlinks(d.path)
	}
	if inside, err := filepath.Rel(here, source); err == nil && filepath.IsLocal(inside) {
		// A report written over one of its own inputs finds that run's logs moved aside.
		if moved := filepath.Join(previousDir, strconv.Itoa(lastPrevious(d.path)), inside); !exists(source) && exists(d.join(moved)) {
			return moved
		}
		return inside
	}
	if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	from, err := os.Open(source)
	if err != nil {
		return ""
	}
	defer from.Close()
	name := filepath.Base(source)
	if at := strings.LastIndex(source, "/"+logsDir+"/"); at >= 0 {
		name = filepath.Base(source[:at]) + source[at+len(logsDir)+1:]
	}
	// The run that wrote the file has redacted it, and it need not be text.
	extension := path.Ext(name)
	stem, _ := logPath(strings.TrimSuffix(name, extension) + ".log")
	to, relative, err := d.createLog(stem, unsafeInName.ReplaceAllString(extension, "-"))
	if err == nil {
		_, err = io.Copy(to, from)
		err = errors.Join(err, to.Close(), d.files.add(written, relative))
	}
	d.fail(err)
	return relative
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._]+`)

// logPath turns any name into a short path under logs/ that needs no quoting in a shell or a URL.
func logPath(name string) (stem, extension string) {
	const maxDepth, maxLength = 4, 120
	extension = path.Ext(name)
	if !slices.Contains([]string{".log", ".txt", ".json", ".jsonl", ".yaml", ".xml"}, extension) {
		extension = ".log"
	}
	stem = logsDir
	for _, part := range strings.SplitN(strings.TrimSuffix(name, extension), "/", maxDepth) {
		part = unsafeInName.ReplaceAllString(part, "-")
		if part = strings.Trim(part[:min(len(part), maxLength)], "-."); part != "" {
			stem += "/" + part
		}
	}
	return logsDir + cmp.Or(strings.TrimPrefix(stem, logsDir), "/unnamed"), extension
}

type logFile struct {
	dir      *Dir
	file     *os.File
	redacted io.WriteCloser
	closing  sync.Once
}

func (l *logFile) Write(p []byte) (int, error) {
	// A stray process may write on after Close; that is no fault of the directory.
	if _, err := l.redacted.Write(p); !errors.Is(err, fs.ErrClosed) {
		l.dir.fail(err)
	}
	return len(p), nil
}

func (l *logFile) Close() error {
	l.closing.Do(func() {
		l.dir.fail(errors.Join(l.redacted.Close(), l.file.Close()))
		l.dir.mu.Lock()
		defer l.dir.mu.Unlock()
		delete(l.dir.logs, l)
	})
	return nil
}

func (d *Dir) closeLogs() {
	d.mu.Lock()
	open := slices.Collect(maps.Keys(d.logs))
	d.mu.Unlock()
	for _, log := range open {
		log.Close()
	}
}
