package config

import (
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Scope is the part of a job that a setting belongs to: its "for" tag. A command line that asks for
// other parts drops it, so that "kubetest --down" does not create or test a cluster because a file
// describes a whole run. A setting without a scope belongs to every job but "--down --all".
type Scope string

const (
	forPhase     Scope = "phase"
	forUp        Scope = "up"
	forUpAndDown Scope = "up-and-down"
	// forTests is the scope of what concerns suites and commands alike.
	forTests   Scope = "tests"
	forSuites  Scope = "suites"
	forCommand Scope = "command"
	forRemoval Scope = "removal"
)

func (e Entry) scope() Scope { return Scope(e.Tag.Get("for")) }

// Apply returns the document that the patches make. Of each setting, and of each key of a
// keyed one, the highest Source wins, and among equals the later patch. No patch is changed.
func Apply(patches ...*Document) (*Document, error) {
	d := patches[0].Blank()
	entries := d.Entries()
	for _, e := range entries {
		if text := e.Tag.Get("default"); text != "" {
			_ = e.add(text, Place{}) // a test reads every default
		}
	}
	var given [][]Entry
	for _, patch := range patches {
		given = append(given, patch.Entries())
	}
	var problems usage.Problems
	take := func(wanted func(Entry) bool) {
		for _, patch := range slices.Backward(given) {
			for i, e := range patch {
				if _, _, fault := e.parts(); *fault != nil && wanted(e) && (e.keyed() || !outranked(given, i, e.Place())) {
					problems.Add(*fault)
				}
			}
		}
		for _, patch := range given {
			for i, e := range patch {
				if _, at, fault := e.parts(); at.Source > Default && *fault == nil && wanted(e) {
					entries[i].take(e.slot)
				}
			}
		}
	}
	fromOutside := func(e Entry) bool { return e.Place().Given() && e.Place().Source < FromFlag }
	take(func(e Entry) bool { return !fromOutside(e) })
	excluded := d.excluded()
	take(func(e Entry) bool { return fromOutside(e) && !excluded(e) })
	return d, problems.Err()
}

func outranked(patches [][]Entry, setting int, at Place) bool {
	return slices.ContainsFunc(patches, func(patch []Entry) bool {
		return setting < len(patch) && patch[setting].Place().Source > at.Source
	})
}

// excluded returns a test for the settings that belong to another job than the typed one.
func (d *Document) excluded() func(Entry) bool {
	phases, tests, command, suites := d.typedPhases(), d.TypedTests(), d.TypedCommand(), d.Suites.Typed()
	up, down, all := d.Up.Typed(), d.Down.Typed(), d.All.Value
	untested := all || phases && !tests
	return func(e Entry) bool {
		switch e.scope() {
		case forPhase:
			return phases || tests && e.Key == "test" && !e.Says()
		case forUp:
			return all || phases && !up
		case forUpAndDown:
			return all || phases && (!up || !down)
		case forTests:
			return untested
		case forSuites:
			return untested || command && !suites
		case forCommand:
			return untested || command || suites
		case forRemoval:
			return false
		default:
			return all && !e.Is(noKey)
		}
	}
}
