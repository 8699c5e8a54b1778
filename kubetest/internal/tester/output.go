package tester

import (
	"io"
	"regexp"
)

var flagError = regexp.MustCompile(`(?m)^(?:flag provided but not defined|flag needs an argument|invalid (?:boolean )?value|unknown flag|stray words|unknown additional command line).*`)

// opening keeps the start of a suite's output: a complaint about a flag comes
// before the usage text, which fills the tail that an error shows.
type opening struct{ data []byte }

func (o *opening) Write(p []byte) (int, error) {
	const limit = 16 << 10
	o.data = append(o.data, p[:min(len(p), limit-len(o.data))]...)
	return len(p), nil
}

// refusal returns the complaint, or "".
func (o *opening) refusal() string { return string(flagError.Find(o.data)) }

// tee writes to each writer that is not nil, whatever the others' errors.
type tee []io.Writer

func (t tee) Write(p []byte) (int, error) {
	for _, w := range t {
		if w != nil {
			_, _ = w.Write(p)
		}
	}
	return len(p), nil
}
