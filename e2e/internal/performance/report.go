package performance

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// fewestCalls is the fewest requests of a kind whose latency is judged; fewer go to the JSON only.
const fewestCalls = 10

// item is one entry of a perfdash file.
type item struct {
	Data   map[string]float64 `json:"data"`
	Unit   string             `json:"unit"`
	Labels map[string]string  `json:"labels"`
}

func latencyItem(quantile func(float64) time.Duration, labels map[string]string) item {
	return item{Unit: "ms", Labels: labels, Data: map[string]float64{
		"Perc50": milliseconds(quantile(0.5)), "Perc90": milliseconds(quantile(0.9)), "Perc99": milliseconds(quantile(0.99)),
	}}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// quantiles returns the nearest-rank quantiles of one stage of some starts.
func quantiles(starts []start, stage func(start) time.Duration) func(float64) time.Duration {
	var times []time.Duration
	for _, s := range starts {
		times = append(times, stage(s))
	}
	slices.Sort(times)
	return func(q float64) time.Duration { return times[int(math.Ceil(q*float64(len(times))))-1] }
}

func (t *trial) reportStartup(starts []start) {
	whole := quantiles(starts, func(s start) time.Duration { return s.ready.Sub(s.created) })
	t.save("PodStartupLatency", []item{
		latencyItem(whole, map[string]string{"Metric": "pod_startup"}),
		latencyItem(quantiles(starts, func(s start) time.Duration { return s.scheduled.Sub(s.created) }),
			map[string]string{"Metric": "create_to_schedule"}),
		latencyItem(quantiles(starts, func(s start) time.Duration { return s.ready.Sub(s.scheduled) }),
			map[string]string{"Metric": "schedule_to_watch"}),
	})
	for _, percent := range []int{50, 90} {
		framework.Measure(control.Measurement{
			Name: fmt.Sprintf("pod start-up/p%d", percent), Value: milliseconds(whole(float64(percent) / 100)), Unit: "ms",
		})
	}
	t.hold("pod start-up/p99", fmt.Sprintf("pod start-up (%d pods)", len(starts)), whole(0.99), startupLimit)
}

func (t *trial) reportThroughput(starts []start) {
	first := slices.MinFunc(starts, func(a, b start) int { return a.created.Compare(b.created) }).created
	last := slices.MaxFunc(starts, func(a, b start) int { return a.scheduled.Compare(b.scheduled) }).scheduled
	perSecond := map[time.Duration]int{}
	for _, s := range starts {
		perSecond[s.scheduled.Sub(first).Truncate(time.Second)]++
	}
	average := math.Round(float64(len(starts))/max(last.Sub(first), time.Millisecond).Seconds()*10) / 10
	peak := max(average, float64(slices.Max(slices.Collect(maps.Values(perSecond)))))
	t.save("SchedulingThroughput", []item{{
		Unit: "1/s", Labels: map[string]string{}, Data: map[string]float64{"Average": average, "Max": peak},
	}})
	framework.Measure(control.Measurement{Name: "scheduling throughput/average", Value: average, Unit: "pods/s"})
	framework.Measure(control.Measurement{Name: "scheduling throughput/best second", Value: peak, Unit: "pods/s"})
}

func (t *trial) reportCalls(ctx context.Context) {
	made := framework.Must(framework.Must(scrape(ctx, t.f.Client)).since(t.calls))
	var items []item
	for _, c := range slices.SortedFunc(maps.Keys(made), func(a, b call) int { return strings.Compare(a.String(), b.String()) }) {
		count := int(made[c].count())
		items = append(items, latencyItem(made[c].quantile, map[string]string{
			"Verb": c.verb, "Resource": c.resource, "Subresource": c.subresource, "Scope": c.scope, "Count": strconv.Itoa(count),
		}))
		if chart := "API list p99/"; count >= fewestCalls {
			if c.limit() == callLimit {
				chart = "API call p99/"
			}
			described := fmt.Sprintf("%s (%d calls)", c, count)
			t.hold(chart+strings.ReplaceAll(c.String(), "/", " "), described, made[c].quantile(0.99), c.limit())
		}
	}
	t.save("APIResponsiveness", items)
}

// hold reports a 99th percentile, and notes a violation for judge.
func (t *trial) hold(name, what string, p99, limit time.Duration) {
	framework.Measure(control.Measurement{Name: name, Value: milliseconds(p99), Unit: "ms", Limit: milliseconds(limit)})
	if p99 > limit {
		violation := fmt.Sprintf("%s: the 99th percentile is %v, over the limit of %v", what, p99.Round(time.Millisecond), limit)
		t.violations = append(t.violations, violation)
	}
}

// judge comes last, so that a spec that fails still has all its figures.
func (t *trial) judge() {
	ginkgo.GinkgoHelper()
	if len(t.violations) > 0 {
		ginkgo.Fail(fmt.Sprintf("on %d nodes, objectives were missed:\n%s", t.nodes, strings.Join(t.violations, "\n")))
	}
}

// save writes a perfdash file into $ARTIFACTS, if that is set.
func (t *trial) save(measurement string, items []item) {
	dir := os.Getenv("ARTIFACTS")
	if dir == "" {
		return
	}
	data := framework.Must(json.MarshalIndent(struct {
		Version   string `json:"version"`
		DataItems []item `json:"dataItems"`
	}{"v1", items}, "", "  "))
	name := fmt.Sprintf("%s_%s_%s.json", measurement, t.name, time.Now().UTC().Format("20060102T150405.000Z"))
	framework.Must(name, os.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o644))
}
