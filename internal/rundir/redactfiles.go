package rundir

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

// maxStructured is the size up to which a JSON, XML or YAML file is redacted with regard to its syntax.
const maxStructured = 128 << 20

// RedactFiles hides the secrets in the text files that others wrote for this run, such as collected
// logs and testers' reports, and links each failed test to those of its time. It rewrites only files
// that hold a secret, and follows no links. A file of the user's stays as it is, and is not published.
func (d *Dir) RedactFiles(ctx context.Context) error {
	own, users := d.changedFiles(ctx)
	d.linkTestFiles(ctx, own)
	var errs []error
	var unredacted []string
	for i, name := range slices.Concat(own, users) {
		found, err := d.holdsSecret(ctx, name)
		if found && i >= len(own) {
			unredacted = append(unredacted, name)
		} else if found {
			err = withWritable(filepath.Dir(d.join(name)), func() error { return d.redactFile(ctx, d.join(name)) })
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("redact %s: %w", name, err))
		}
	}
	d.mu.Lock()
	d.unredacted = unredacted
	d.mu.Unlock()
	if n := len(unredacted); n > 0 {
		names := strings.Join(unredacted[:min(n, 10)], ", ")
		d.Emit(events.Event{Notice: "secrets were left in files that changed during the run but are not its own: " + names})
	}
	if ctx.Err() != nil {
		errs = append(errs, fmt.Errorf("redact the files in %s: %w", d.path, context.Cause(ctx)))
	}
	return errors.Join(errs...)
}

// holdsSecret passes over the files that cannot be rewritten, or must go on working as they are.
func (d *Dir) holdsSecret(ctx context.Context, name string) (bool, error) {
	file, err := os.Open(d.join(name))
	if errors.Is(err, fs.ErrPermission) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || path.Base(name) == CoverageFile || d.options.Redactor.isSource(info) || isOwnOutput(info) || !isText(file) ||
		strings.HasPrefix(name, variantsDir+"/") { // a variant's run has seen to its own
		return false, err
	}
	w := d.options.Redactor.secrets.Writer(io.Discard)
	// The size is fixed now, so that a file that grows for ever cannot hold us.
	_, err = io.Copy(w, contextReader{ctx, io.NewSectionReader(file, 0, info.Size())})
	err = errors.Join(err, w.Close())
	return w.Hid(), err
}

func (d *Dir) redactFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return atomicfile.Stream(path, info.Mode().Perm(), func(to io.Writer) error {
		from := bufio.NewReader(contextReader{ctx, io.NewSectionReader(file, 0, info.Size())})
		head, _ := from.Peek(256) // the file may be shorter
		if hide := d.options.Redactor.forSyntax(path, head); hide != nil && info.Size() <= maxStructured {
			text, err := io.ReadAll(from)
			if err == nil {
				_, err = to.Write(hide(text))
			}
			return err
		}
		w := d.options.Redactor.Writer(to)
		_, err := io.Copy(w, from)
		return errors.Join(err, w.Close())
	})
}

// forSyntax returns the redaction that keeps a structured file valid, or nil for plain text.
func (r *Redactor) forSyntax(path string, head []byte) func([]byte) []byte {
	start := strings.TrimLeft(string(head), byteOrderMark+" \t\r\n")
	switch extension := filepath.Ext(path); {
	case extension == ".yaml" || extension == ".yml":
		return r.secrets.YAML
	case strings.HasPrefix(start, "<") &&
		(extension == ".xml" || strings.HasPrefix(start, "<?xml") || strings.HasPrefix(start, "<testsuite")):
		return r.secrets.XML
	case extension == ".json" || extension == ".jsonl":
		return r.secrets.JSON
	}
	return nil
}

// isOwnOutput reports whether our output is redirected to file. Replacing it would lose the rest.
func isOwnOutput(file fs.FileInfo) bool {
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
		info, err := stream.Stat()
		return err == nil && os.SameFile(info, file)
	})
}

// isText tells logs, which may hold a stray NUL, from programs and archives, which a mask would corrupt.
func isText(file io.ReaderAt) bool {
	head := make([]byte, 4096)
	n, _ := file.ReadAt(head, 0)
	controls := 0
	for _, c := range head[:n] {
		if c < ' ' && !strings.ContainsRune("\t\n\r\b\f\x1b", rune(c)) {
			controls++
		}
	}
	return controls <= max(2, n/32)
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
