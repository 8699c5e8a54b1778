package events

import "errors"

// Class says whose failure something is. It is also the verdict of a run that
// it decides, and it fixes the exit code.
type Class string

// The last three classes outrank those before them. Among the first three the
// earliest failure decides, so that a failed log dump cannot disguise a failed test.
const (
	TestFailure    Class = "failed"
	Infrastructure Class = "infrastructure"
	Usage          Class = "usage"
	TimedOut       Class = "timed-out"
	Interrupted    Class = "interrupted"
	Leaked         Class = "leaked"
)

func (c Class) rank() int {
	return map[Class]int{TestFailure: 1, Infrastructure: 1, Usage: 1, TimedOut: 2, Interrupted: 3, Leaked: 4}[c]
}

// ExitCode returns the exit code of a run that c decides; signal matters to Interrupted only.
func (c Class) ExitCode(signal int) int {
	switch c {
	case TestFailure:
		return 1
	case Usage:
		return 2
	case Leaked:
		return 4
	case TimedOut:
		return 124
	case Interrupted:
		return 128 + signal
	default:
		return 3
	}
}

type classified struct {
	error
	class Class
}

func (c classified) Unwrap() error { return c.error }

// Classify marks err, where it happens, as a failure of the given class. It keeps nil.
func Classify(class Class, err error) error {
	if err == nil {
		return nil
	}
	return classified{err, class}
}

// ClassOf returns the outermost class that err was given, or fallback.
func ClassOf(err error, fallback Class) Class {
	if c, ok := errors.AsType[classified](err); ok {
		return c.class
	}
	return fallback
}
