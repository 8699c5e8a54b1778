package page

import (
	"math"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// maxBars bounds the charts of one page; result.json has every figure.
const maxBars = 1000

// chart compares figures of one spec that share a group and a unit.
type chart struct {
	Title, Spec string
	Bars        []bar
}

type bar struct {
	Name, Value, Limit string
	Width, LimitAt     float64 // percent
	Over               bool
}

func charts(specs []events.Test) (all []chart) {
	type key struct{ group, unit string }
	room := maxBars
	for _, spec := range specs {
		var order []key
		groups := map[key][]events.Measurement{}
		for _, m := range spec.Measurements[:min(room, len(spec.Measurements))] {
			k := key{unit: m.Unit}
			if group, name, ok := strings.Cut(m.Name, "/"); ok {
				k.group, m.Name = group, name
			}
			if groups[k] == nil {
				order = append(order, k)
			}
			groups[k] = append(groups[k], m)
			room--
		}
		for _, k := range order {
			all = append(all, chart{Title: k.group, Spec: spec.Name, Bars: bars(groups[k])})
		}
	}
	return all
}

func bars(measurements []events.Measurement) (all []bar) {
	scale := 0.0
	for _, m := range measurements {
		scale = max(scale, m.Value, m.Limit)
	}
	percent := func(x float64) float64 {
		if x <= 0 {
			return 0
		}
		return math.Round(x/scale*1000) / 10
	}
	for _, m := range measurements {
		b := bar{Name: m.Name, Value: figure(m.Value, m.Unit), Width: percent(m.Value)}
		if m.Limit > 0 {
			b.Limit, b.LimitAt, b.Over = figure(m.Limit, m.Unit), percent(m.Limit), m.Value > m.Limit
		}
		all = append(all, b)
	}
	return all
}

// figure gives three significant digits, and all of a whole part.
func figure(x float64, unit string) string {
	text := strconv.FormatFloat(x, 'g', 3, 64)
	if math.Abs(x) >= 100 {
		text = strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strings.TrimSpace(text + " " + unit)
}
