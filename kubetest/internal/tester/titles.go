package tester

import "github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"

// titleIndex finds a spec by what Ginkgo's output shows of it: by location, then by plain title.
type titleIndex map[string]map[string]ginkgo.Key

func indexTitles(l *listing) titleIndex {
	index := titleIndex{}
	for _, spec := range l.specs {
		titles := index[spec.key.Location]
		if titles == nil {
			titles = map[string]ginkgo.Key{}
			index[spec.key.Location] = titles
		}
		// A progress report shows the name without the labels.
		for _, title := range []string{ginkgo.Plain(spec.key.Title), ginkgo.Plain(spec.name)} {
			if key, taken := titles[title]; taken && key != spec.key {
				titles[title] = ginkgo.Key{} // ambiguous
			} else {
				titles[title] = spec.key
			}
		}
	}
	return index
}

func (index titleIndex) find(title, location string) (key ginkgo.Key, known bool) {
	titles, known := index[location]
	if !known {
		return key, false
	}
	if key, found := titles[ginkgo.Plain(title)]; found {
		return key, true
	}
	// Ginkgo garbles some names, such as those with a % in them. The location will do if it is one spec's.
	for _, other := range titles {
		if len(titles) > 2 || key != (ginkgo.Key{}) && key != other {
			return ginkgo.Key{}, true
		}
		key = other
	}
	return key, true
}
