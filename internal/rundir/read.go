package rundir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kubetest/kubetest/artifacts/events"
)

// ReadResult returns the result of the run in dir: from its events, which are
// never behind, or else from result.json. The path of either file will do for dir.
func ReadResult(dir string) (events.Result, error) {
	if info, err := os.Stat(dir); err != nil {
		return events.Result{}, fmt.Errorf("read a run: %w", err)
	} else if !info.IsDir() && filepath.Base(dir) != EventsFile {
		return readResultFile(dir)
	} else if !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	fold, err := foldRecord(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return fold.Result(), err
	}
	result, err := readResultFile(filepath.Join(dir, ResultFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = notARun(dir)
	}
	return result, err
}

func foldRecord(dir string) (*events.Fold, error) {
	fold := &events.Fold{}
	_, err := replay(filepath.Join(dir, EventsFile), func(e events.Event) bool {
		fold.Add(e)
		return true
	})
	return fold, err
}

// readCommands returns the result of each command of the run in dir.
func readCommands(dir string) ([]events.Result, error) {
	fold, err := foldRecord(dir)
	if err == nil {
		return fold.Commands(), nil
	}
	result, err := ReadResult(dir)
	if err != nil {
		return nil, err
	}
	return []events.Result{result}, nil
}

// ReadCommands returns the result of each command in the content of an EventsFile, or the one in that of a ResultFile.
func ReadCommands(content io.Reader, path string) ([]events.Result, error) {
	if filepath.Base(path) == ResultFile {
		result, err := decodeResult(content, path)
		if err != nil {
			return nil, err
		}
		return []events.Result{result}, nil
	}
	var fold events.Fold
	_, err := replayFrom(content, path, func(e events.Event) bool {
		fold.Add(e)
		return true
	})
	if err != nil {
		return nil, err
	}
	return fold.Commands(), nil
}

// HoldsRun reports whether dir is a run directory. Another program's events.jsonl does not make it one.
func HoldsRun(dir string) bool {
	ours := true // a record that is still empty
	_, err := replay(filepath.Join(dir, EventsFile), func(e events.Event) bool {
		ours = e.Run != nil || exists(filepath.Join(dir, runnerFile))
		return false
	})
	return err == nil && ours
}

type notARun string

func (dir notARun) Error() string {
	return fmt.Sprintf("%s holds no kubetest run: it has neither %s nor %s; name the directory that the run's --dump named",
		string(dir), EventsFile, ResultFile)
}

func (notARun) Unwrap() error { return fs.ErrNotExist }

func readResultFile(path string) (events.Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return events.Result{}, err
	}
	defer file.Close()
	return decodeResult(file, path)
}

func decodeResult(content io.Reader, path string) (result events.Result, err error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &result); err != nil {
		return result, fmt.Errorf("%s is not a kubetest result: %w", path, err)
	}
	if result.Schema > events.Schema {
		return result, newerSchema(path, result.Schema)
	}
	if result.Schema < 1 || result.Verdict == "" {
		return result, fmt.Errorf("%s is not a kubetest result: it has no schema or no verdict", path)
	}
	for i, test := range result.Specs {
		if test.Suite == "" && test.Step == "" && test.Package == "" { // only the run names its suite
			result.Specs[i].Suite = result.Suite
		}
	}
	return result, nil
}

// lastTestRun returns the directory of the latest run in dir that was asked to
// test, which a later run may have moved to previous/N. Without one it returns dir.
func lastTestRun(dir string) string {
	candidate := dir
	for n := lastPrevious(dir); ; n-- {
		result, err := ReadResult(candidate)
		if err != nil {
			return dir
		}
		if result.Run.Tests {
			return candidate
		}
		candidate = filepath.Join(dir, previousDir, strconv.Itoa(n))
	}
}

// LastTests returns the result of the latest command in dir that was asked to test,
// which a later one may have moved to previous/N. Without one it merges the runs below dir.
func LastTests(dir string) (events.Result, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() && filepath.Base(dir) != EventsFile {
		return ReadResult(dir)
	} else if !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	commands, _ := readCommands(lastTestRun(dir)) // Merge says what is wrong
	for _, command := range slices.Backward(commands) {
		if command.Run.Tests {
			return command, nil
		}
	}
	merged, err := Merge([]string{dir})
	var fold events.Fold
	for _, e := range merged {
		fold.Add(e)
	}
	return fold.Result(), err
}
