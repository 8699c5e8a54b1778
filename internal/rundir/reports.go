package rundir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/page"
	"github.com/kubetest/kubetest/internal/rundir/internal/junit"
)

// WriteReports brings the JUnit files, metadata.json, report.html and
// result.json up to date. Each is replaced whole, and one that fails does not stop the others.
func (d *Dir) WriteReports() error {
	d.reports.mu.Lock()
	defer d.reports.mu.Unlock()
	if err := d.reports.write(d.Reported()); err != nil {
		d.fail(err)
		return writeError(err)
	}
	return nil
}

type reportWriter struct {
	dir      string
	redactor *Redactor
	spyglass bool

	mu   sync.Mutex
	last map[string]fs.FileInfo // what we wrote, to notice when a tester takes one of our names
}

// inherit takes the reports that are there for our own.
func (w *reportWriter) inherit() {
	for _, name := range reportFiles() {
		w.remember(name)
	}
}

func (w *reportWriter) remember(name string) {
	if w.last == nil {
		w.last = map[string]fs.FileInfo{}
	}
	w.last[name], _ = os.Lstat(filepath.Join(w.dir, name))
}

func (w *reportWriter) write(result events.Result) error {
	var errs []error
	save := func(name string, data []byte, err error) {
		if err == nil {
			err = w.replace(name, data)
		}
		errs = append(errs, err)
	}
	if len(result.Specs) > 0 {
		save(specsFile, junit.Specs(result, w.spyglass), nil)
	}
	data, err := w.metadata(result)
	save(metadataFile, data, err)
	data, err = page.Report(result, os.DirFS(w.dir))
	save(pageFile, data, err)
	// The verdict comes last, so that whoever sees it finds the rest in place.
	save(runnerFile, junit.Runner(result), nil)
	data, err = indented(result)
	save(ResultFile, data, err)
	return errors.Join(errs...)
}

func (w *reportWriter) replace(name string, data []byte) error {
	path := filepath.Join(w.dir, name)
	now, err := os.Lstat(path)
	if ours := w.last[name]; err == nil && name != metadataFile && now.Mode().IsRegular() &&
		(ours == nil || ours.Size() != now.Size() || !ours.ModTime().Equal(now.ModTime())) {
		if err := os.Rename(path, testersName(path)); err != nil {
			return err
		}
	}
	if err := atomicfile.Write(path, data, 0o644); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	w.remember(name)
	return nil
}

// testersName returns a free name for a file that a tester wrote under one of ours.
func testersName(path string) string {
	extension := filepath.Ext(path)
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%s_tester%d%s", strings.TrimSuffix(path, extension), n, extension); !exists(name) {
			return name
		}
	}
}

// metadata adds the run's keys to those that the job or a tester put in metadata.json, as Prow jobs do.
func (w *reportWriter) metadata(result events.Result) ([]byte, error) {
	var object map[string]json.RawMessage
	path := filepath.Join(w.dir, metadataFile)
	if data, err := os.ReadFile(path); err == nil {
		data = bytes.TrimPrefix(data, []byte(byteOrderMark))
		if json.Unmarshal(w.redactor.secrets.JSON(data), &object) != nil {
			if err := os.Rename(path, testersName(path)); err != nil {
				return nil, err
			}
		}
	}
	if object == nil {
		object = map[string]json.RawMessage{}
	}
	ours := map[string]string{"kubetest-version": result.Run.Version, "kubetest-run": result.Run.ID, "kubetest-verdict": result.Verdict}
	for _, keys := range []map[string]string{ours, result.Metadata} {
		for key, value := range keys {
			object[key], _ = json.Marshal(value) // a string cannot fail
		}
	}
	return indented(object)
}

func indented[T any](value T) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return b.Bytes(), err
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o644)
}

func isJSONObject(path string) bool {
	var object map[string]json.RawMessage
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &object) == nil
}
