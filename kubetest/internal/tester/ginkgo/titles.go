package ginkgo

// titleIndex finds a spec by what Ginkgo's output shows of it: by location, then by plain title.
type titleIndex map[string]map[string]Key

func indexTitles(l *listing) titleIndex {
	index := titleIndex{}
	for _, spec := range l.specs {
		titles := index[spec.key.Location]
		if titles == nil {
			titles = map[string]Key{}
			index[spec.key.Location] = titles
		}
		// A progress report shows the name without the labels.
		for _, title := range []string{Plain(spec.key.Title), Plain(spec.name)} {
			if key, taken := titles[title]; taken && key != spec.key {
				titles[title] = Key{} // ambiguous
			} else {
				titles[title] = spec.key
			}
		}
	}
	return index
}

func (index titleIndex) find(title, location string) (key Key, known bool) {
	titles, known := index[location]
	if !known {
		return key, false
	}
	if key, found := titles[Plain(title)]; found {
		return key, true
	}
	// Ginkgo garbles some names, such as those with a % in them. The location will do if it is one spec's.
	for _, other := range titles {
		if len(titles) > 2 || key != (Key{}) && key != other {
			return Key{}, true
		}
		key = other
	}
	return key, true
}
