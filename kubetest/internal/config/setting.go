package config

import (
	"cmp"
	"reflect"
)

// Source ranks the places that a setting can come from. A later one wins.
type Source int

const (
	// Default is the source of what nothing has set.
	Default Source = iota
	// Implied values follow from other settings.
	Implied
	FromFile
	FromProfile
	FromVariable
	FromFlag
	// FromVariant is the source of the values that a matrix or a bisection tries.
	FromVariant
	// FromDialect is the source of what a dialect takes out of the user's hands.
	FromDialect
)

// Place says where a value was given.
type Place struct {
	Source Source
	// Origin names it in an error: a flag, a variable, or a file and a line.
	Origin string
	// Dir is where its relative paths start, if that is not the working directory.
	Dir string
}

// Given reports whether somebody set the value, if only to nothing.
func (p Place) Given() bool { return p.Source > Implied }

// Setting is one value of a Document.
type Setting[T any] struct {
	Value T
	Place
	// fault is why the text that was given is no value. It counts only if the setting would.
	fault error
}

// Set gives the setting a value.
func (s *Setting[T]) Set(value T, from Source) {
	*s = Setting[T]{Value: value, Place: Place{Source: from}}
}

// Says reports whether the setting was set to something. Wrappers pass flags that are empty or off.
func (s *Setting[T]) Says() bool {
	value := reflect.ValueOf(s.Value)
	switch list := any(s.Value).(type) {
	case []string:
		return s.Given() && cmp.Or(list...) != ""
	default:
		return s.Given() && !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0)
	}
}

// Typed reports whether the command line itself says something with the setting.
func (s *Setting[T]) Typed() bool {
	return s.Says() && (s.Source == FromFlag || s.Source == FromVariant)
}

// slot is a Setting of any type.
type slot interface {
	Says() bool
	Typed() bool
	// parts returns pointers to the setting's fields.
	parts() (value any, at *Place, fault *error)
	// take applies a patch's setting of the same type.
	take(patch slot)
}

func (s *Setting[T]) parts() (any, *Place, *error) { return &s.Value, &s.Place, &s.fault }

func (s *Setting[T]) take(patch slot) {
	other := patch.(*Setting[T])
	value := other.Value
	if keyed, ok := any(s.Value).(interface{ join(T) T }); ok {
		value = keyed.join(other.Value)
		s.Value = value
	}
	if other.Source >= s.Source {
		s.Value, s.Place = value, other.Place
	}
}
