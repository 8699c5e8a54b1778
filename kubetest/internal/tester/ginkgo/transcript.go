package ginkgo

import (
	"bytes"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Observer hears what a suite's verbose output shows. It is a provisional
// account: a spec can print anything, and only the report is authoritative.
type Observer interface {
	// Identify returns the spec that the output calls title, at a location that is some spec's.
	Identify(title, location string) (key Key, known, found bool)
	// Running says that the spec began some time ago, and has not ended.
	Running(Key, time.Duration)
	// Open returns the writer for the spec's part of the output, which ends with Ended.
	Open(Key) io.Writer
	Ended(Key, Ending)
}

// Ending is what the output says of a finished spec.
type Ending struct {
	State           State
	Flaked, Blocked bool
	RunTime         time.Duration
	Message         string
}

const (
	delimiter = "------------------------------"
	// allStarted begins the last line of the banner of several processes.
	allStarted = "Running in parallel across "
	// maxLine is the most that is looked at of a line; the rest only passes through.
	maxLine = 16 << 10
	// maxTitle is the most lines that a spec's name and locations take.
	maxTitle = 24
	// maxMessage is the most that is kept of a failure's message.
	maxMessage = 4 << 10
)

var (
	// A spec's own output need not end its line, so a header may follow other text.
	header   = regexp.MustCompile(`(?:•|↺|\+|R|S)(?: \[([A-Z][A-Z0-9 -]*)\])?(?: DURING REPETITION #\d+)? \[([\d.]+) seconds\]$`)
	progress = regexp.MustCompile(`^\s*(.*) \(Spec Runtime: ([^)]*)\)$`)
	verdict  = regexp.MustCompile(`^  \[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED|SKIPPED)\] (.*)`)
	nodeMark = regexp.MustCompile(`(?:^TOP-LEVEL )?\[(?:It|(?:Just)?(?:Before|After)(?:Each|All)|` +
		`Report(?:Before|After)Each|DeferCleanup(?: \(\w+\))?)\]`)
)

// Plain returns a title without what Ginkgo's output adds to it or folds in it.
func Plain(title string) string {
	return strings.Join(strings.Fields(nodeMark.ReplaceAllString(title, " ")), " ")
}

// Transcript is a writer that follows the output of "ginkgo -v --no-color".
// One process prints a spec's title, its output as it comes, then a header
// with the result. Several print it all at the end, with the header first.
type Transcript struct {
	observer Observer
	parallel bool
	begun    chan struct{}
	begin    func()

	line    []byte
	spilled bool // the line was too long to hold, and line is only its end

	title      []string // the lines of what may be a title; nil when none is expected
	stalled    string   // the spec that a progress report names, until its location follows
	stalledFor time.Duration
	spec       Key
	log        io.Writer // not nil within a spec's part
	ending     *Ending
	quoting    bool // within a failure's message
	withheld   []byte
}

// NewTranscript returns a transcript for a suite run by one process or by several.
func NewTranscript(observer Observer, parallel bool) *Transcript {
	begun := make(chan struct{})
	return &Transcript{observer: observer, parallel: parallel, begun: begun, begin: sync.OnceFunc(func() { close(begun) })}
}

// Begun closes once every one of several processes has started, and so handles
// signals. Until then Ginkgo holds back all results, and loses them if one dies.
func (t *Transcript) Begun() <-chan struct{} { return t.begun }

func (t *Transcript) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		t.line = append(t.line, line...)
		if line[len(line)-1] == '\n' {
			t.take()
		} else if len(t.line) > maxLine {
			keep := len(t.line) - 256 // room for a header
			t.record(t.line[:keep])
			t.line, t.spilled = append(t.line[:0], t.line[keep:]...), true
		}
	}
	return len(p), nil
}

// Close takes in a last, unfinished line.
func (t *Transcript) Close() error {
	t.take()
	t.finish()
	return nil
}

func (t *Transcript) record(p []byte) {
	if t.log != nil {
		_, _ = t.log.Write(p)
	}
}

func (t *Transcript) take() {
	raw, whole := t.line, !t.spilled
	t.line, t.spilled = t.line[:0], false
	line := bytes.TrimRight(raw, "\r\n")
	streaming := t.log != nil && t.ending == nil
	switch {
	case streaming:
		t.record(raw)
		t.ending = parseHeader(line)
	case whole && string(line) == delimiter:
		t.finish()
		t.title, t.withheld = []string{}, nil
	case t.log != nil:
		t.record(raw)
		t.quote(line)
	case bytes.HasPrefix(line, []byte(allStarted)):
		t.begin()
	default:
		t.watchProgress(string(line))
		if t.title != nil {
			t.withheld = append(t.withheld, raw...)
			t.readTitle(string(line))
		}
	}
}

func (t *Transcript) readTitle(line string) {
	if t.parallel && t.ending == nil {
		t.ending = parseHeader([]byte(line))
		if t.ending == nil {
			t.title = nil
		}
		return
	}
	location := strings.TrimPrefix(strings.TrimSpace(line), "[It] ")
	key, known, found := t.observer.Identify(strings.Join(t.title, " "), location)
	switch {
	case found:
		if !t.parallel {
			t.observer.Running(key, 0)
		}
		t.spec, t.log, t.title = key, t.observer.Open(key), nil
		t.record(t.withheld)
	case known || len(t.title) == maxTitle || line == "P [PENDING]" || strings.HasPrefix(line, "S [SKIPPED]"):
		t.title = nil
	case len(t.title) == 0 || !strings.HasPrefix(line, "  ["): // else the location of a failed setup node
		t.title = append(t.title, line)
	}
}

// watchProgress reads the reports that an interrupt or a slow spec calls forth: with several
// processes, they alone show what is running.
func (t *Transcript) watchProgress(line string) {
	if t.stalled != "" {
		if key, _, found := t.observer.Identify(t.stalled, strings.TrimSpace(line)); found {
			t.observer.Running(key, t.stalledFor)
		}
		t.stalled = ""
	} else if strings.Contains(line, "(Spec Runtime: ") {
		if m := progress.FindStringSubmatch(line); m != nil {
			t.stalled = m[1]
			t.stalledFor, _ = time.ParseDuration(m[2]) // else it has just begun
		}
	}
}

// quote keeps the last message of a spec's part; those before it are its timeline's.
func (t *Transcript) quote(line []byte) {
	if m := verdict.FindSubmatch(line); m != nil {
		t.ending.Message, t.quoting = string(m[1]), true
		return
	}
	t.quoting = t.quoting && !bytes.HasPrefix(line, []byte("  In ["))
	if t.quoting && len(t.ending.Message) < maxMessage {
		t.ending.Message += "\n" + strings.TrimPrefix(string(line), "  ")
	}
}

func (t *Transcript) finish() {
	if t.log != nil && t.ending != nil {
		t.ending.Blocked = t.ending.State == Skipped && isBlocked(t.ending.Message)
		t.observer.Ended(t.spec, *t.ending)
	}
	t.log, t.ending, t.quoting = nil, nil, false
}

func parseHeader(line []byte) *Ending {
	if !bytes.HasSuffix(line, []byte(" seconds]")) {
		return nil
	}
	m := header.FindSubmatch(line[max(0, len(line)-256):])
	if m == nil {
		return nil
	}
	seconds, _ := strconv.ParseFloat(string(m[2]), 64)
	ending := &Ending{State: Passed, RunTime: time.Duration(seconds * float64(time.Second))}
	if word := string(m[1]); strings.HasPrefix(word, "FLAKEY") {
		ending.Flaked = true
	} else if word != "" {
		ending.State = State(strings.ToLower(word))
	}
	return ending
}
