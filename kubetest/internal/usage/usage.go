// Package usage gathers what is wrong with a request, so that the user sees it all at once.
package usage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Errorf returns a fault of the user's input.
func Errorf(format string, args ...any) error {
	return events.Classify(events.Usage, fmt.Errorf(format, args...))
}

// Problems is a list of such faults.
type Problems []error

// Add adds the errors that are not nil, and whose text p lacks: variants and steps share many.
func (p *Problems) Add(errs ...error) {
	for _, err := range errs {
		if several, ok := errors.AsType[Problems](err); ok {
			p.Add(several...)
		} else if err != nil && !slices.ContainsFunc(*p, func(known error) bool { return known.Error() == err.Error() }) {
			*p = append(*p, err)
		}
	}
}

// Addf adds an error as fmt.Errorf makes it.
func (p *Problems) Addf(format string, args ...any) { p.Add(fmt.Errorf(format, args...)) }

// Err returns the problems as one usage error, or nil.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return events.Classify(events.Usage, p)
}

func (p Problems) Error() string {
	if len(p) == 1 {
		return p[0].Error()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d problems:", len(p))
	for _, err := range p {
		text.WriteString("\n  - " + strings.ReplaceAll(err.Error(), "\n", "\n    "))
	}
	return text.String()
}
