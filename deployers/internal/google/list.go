package google

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
)

// listPage is a page of a list. In an aggregated one, Items holds an object for each
// scope, such as zones/NAME or global, whose one list is named after the collection.
type listPage struct {
	Items         json.RawMessage
	NextPageToken string
	Unreachables  []string
}

// list reads every page of a collection, from the first again if one fails. Its
// path is projects/PROJECT/global/NAME or projects/PROJECT/aggregated/NAME.
func list[T any](ctx context.Context, p *Project, collection string, query url.Values) (all []T, err error) {
	err = p.Backoff.Retry(ctx, Transient, func(ctx context.Context) error {
		request := Request{Path: collection, Query: url.Values{}}
		maps.Copy(request.Query, query)
		for all = nil; ; {
			page, err := CallOnce[listPage](ctx, p, request)
			if err != nil {
				return err
			}
			if err := p.CheckComplete(page.Unreachables); err != nil {
				return err
			}
			items, err := itemsOf[T](page, collection)
			if all = append(all, items...); err != nil || page.NextPageToken == "" {
				return err
			}
			request.Query.Set("pageToken", page.NextPageToken)
		}
	})
	return all, err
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

func itemsOf[T any](page listPage, collection string) (all []T, err error) {
	if page.Items == nil {
		return nil, nil
	}
	if path.Base(path.Dir(collection)) != "aggregated" {
		err = json.Unmarshal(page.Items, &all)
		return all, err
	}
	var scopes map[string]map[string]json.RawMessage
	if err := json.Unmarshal(page.Items, &scopes); err != nil {
		return nil, err
	}
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		var items []T
		if data := scopes[scope][path.Base(collection)]; data != nil {
			if err := json.Unmarshal(data, &items); err != nil {
				return nil, err
			}
		}
		all = append(all, items...)
	}
	return all, nil
}
