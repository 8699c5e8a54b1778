package driver

import (
	"fmt"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	// MaxListed is the most names that one message shows.
	MaxListed = 10
	// MaxText is the most of a message or of output that an event carries; the log has it all.
	MaxText = 4 << 10
)

// Usagef returns an error that is a mistake in the user's command.
func Usagef(format string, args ...any) error {
	return events.Classify(events.Usage, fmt.Errorf(format, args...))
}

// Failuref returns an error that is a fault of the tests.
func Failuref(format string, args ...any) error {
	return events.Classify(events.TestFailure, fmt.Errorf(format, args...))
}

// Count returns "1 test" or "2 tests".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Abridge joins the first few texts, and counts the rest.
func Abridge(texts []string, few int, separator string) string {
	if len(texts) > few {
		texts = append(texts[:few:few], fmt.Sprintf("and %d more", len(texts)-few))
	}
	return strings.Join(texts, separator)
}

// Beginning returns the first MaxText bytes. It cuts between words where it can,
// since redaction would not recognise half of a secret, and copies, to let go of the rest.
func Beginning(text string) string {
	if len(text) <= MaxText {
		return text
	}
	text = text[:MaxText]
	if i := strings.LastIndexAny(text, " \n"); i > 0 {
		text = text[:i]
	}
	return strings.ToValidUTF8(text, "") + " [...]"
}

// Ending is Beginning for the last bytes.
func Ending(text string) string {
	if len(text) <= MaxText {
		return text
	}
	text = text[len(text)-MaxText:]
	if i := strings.IndexAny(strings.TrimSpace(text), " \n"); i >= 0 {
		text = strings.TrimSpace(text)[i+1:]
	}
	return "[...] " + strings.ToValidUTF8(text, "")
}

// Tail keeps the end of what is written to it.
type Tail struct{ data []byte }

func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p[max(0, len(p)-MaxText-1):]...)
	if len(t.data) > 2*MaxText {
		t.data = append(t.data[:0], t.data[len(t.data)-MaxText-1:]...)
	}
	return len(p), nil
}

func (t *Tail) String() string { return Ending(string(t.data)) }
