package deployers

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Option describes one --option KEY=VALUE.
type Option struct {
	Key     string
	Default string
	Help    string
	// Path marks a file name, which the runner makes absolute.
	Path bool
	// Required refuses to create a cluster without it.
	Required bool
	// Check, if set, refuses a bad value before anything is created.
	Check func(value string) error
}

// Options holds the values of --option. They have passed their Check and have
// their defaults filled in, so the getters return zero only for an unset key.
type Options map[string]string

// WithDefaults returns a copy of o in which every known option that has a default is set.
func (o Options) WithDefaults(known []Option) Options {
	filled := Options{}
	for _, option := range known {
		if option.Default != "" {
			filled[option.Key] = option.Default
		}
	}
	maps.Copy(filled, o)
	return filled
}

// Int returns an option checked by AtLeast.
func (o Options) Int(key string) int {
	n, _ := strconv.Atoi(o[key])
	return n
}

// Bool returns an option checked by IsBool.
func (o Options) Bool(key string) bool {
	b, _ := strconv.ParseBool(o[key])
	return b
}

// Duration returns an option checked by IsDuration.
func (o Options) Duration(key string) time.Duration {
	d, _ := time.ParseDuration(o[key])
	return d
}

// List returns the items of a comma-separated option.
func (o Options) List(key string) []string {
	var items []string
	for item := range strings.SplitSeq(o[key], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// AtLeast accepts whole numbers from least up.
func AtLeast(least int) func(string) error {
	return func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < least {
			return fmt.Errorf("want a whole number, at least %d", least)
		}
		return nil
	}
}

// OneOf accepts the listed values.
func OneOf(values ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(values, value) {
			return fmt.Errorf("want one of: %s", strings.Join(values, ", "))
		}
		return nil
	}
}

// IsBool accepts true and false.
func IsBool(value string) error {
	if _, err := strconv.ParseBool(value); err != nil {
		return errors.New("want true or false")
	}
	return nil
}

// IsDuration accepts durations from zero up.
func IsDuration(value string) error {
	if d, err := time.ParseDuration(value); err != nil || d < 0 {
		return errors.New("want a duration with its unit, such as 30s or 5m")
	}
	return nil
}
