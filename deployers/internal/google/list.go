package google

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

// pager is the Pages method of a list call.
type pager[Page any] = func(context.Context, func(Page) error) error

// list reads every page of a collection, from the first again if one fails.
// read returns a page's items, and the scopes that it says are missing.
func list[Page, T any](ctx context.Context, p *Project, pages pager[Page], read func(Page) ([]T, []string)) (all []T, err error) {
	err = p.Backoff.Retry(ctx, Transient, func(ctx context.Context) error {
		all = nil
		return pages(ctx, func(page Page) error {
			items, missing := read(page)
			all = append(all, items...)
			return p.CheckComplete(missing)
		})
	})
	return all, err
}

// flatten returns the items of an aggregated list, in the order of its scopes.
func flatten[Scope, T any](scopes map[string]Scope, items func(Scope) []T) (all []T) {
	for _, name := range slices.Sorted(maps.Keys(scopes)) {
		all = append(all, items(scopes[name])...)
	}
	return all
}

// errIncomplete is transient.
var errIncomplete = errors.New("the list is incomplete")

// CheckComplete fails if a list lacks the global scope, our region or one of its zones,
// since it could then hide what is ours. An outage elsewhere does not matter.
func (p *Project) CheckComplete(missing []string) error {
	for _, scope := range missing {
		if name := path.Base(scope); name == "global" || name == p.Region() || RegionOf(name) == p.Region() {
			return fmt.Errorf("%w: it lacks %s", errIncomplete, name)
		}
	}
	return nil
}
