package performance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/kubernetes"
)

// requestMetric includes the time in queues and webhooks, as a client feels it.
const requestMetric = "apiserver_request_duration_seconds"

// call is a kind of API request.
type call struct {
	verb, resource, subresource, scope string
}

func (c call) String() string {
	text := c.verb + " " + strings.TrimSuffix(c.resource+"/"+c.subresource, "/")
	if c.scope != "resource" {
		text += " (" + c.scope + ")"
	}
	return text
}

func (c call) limit() time.Duration {
	if c.scope == "resource" {
		return callLimit
	}
	return listLimit
}

// timed is false of requests that are meant to stay open, and of those outside the resource API.
func (c call) timed() bool {
	return c.resource != "" && !slices.Contains([]string{"WATCH", "WATCHLIST", "CONNECT"}, c.verb) &&
		!slices.Contains([]string{"log", "exec", "attach", "portforward", "proxy"}, c.subresource)
}

// histogram holds, by upper bound in seconds, how many requests took no longer. +Inf counts them all.
type histogram map[float64]float64

type histograms map[call]histogram

func scrape(ctx context.Context, client kubernetes.Interface) (histograms, error) {
	text, err := client.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the API server's metrics: %w", err)
	}
	return parseMetrics(text)
}

func parseMetrics(text []byte) (histograms, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("parse the API server's metrics: %w", err)
	}
	all := histograms{}
	for _, metric := range families[requestMetric].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		c := call{labels["verb"], strings.TrimSuffix(labels["resource"]+"."+labels["group"], "."), labels["subresource"], labels["scope"]}
		if !c.timed() {
			continue
		}
		if all[c] == nil {
			all[c] = histogram{}
		}
		for _, bucket := range metric.GetHistogram().GetBucket() {
			all[c][bucket.GetUpperBound()] += float64(bucket.GetCumulativeCount())
		}
	}
	if len(all) == 0 {
		return nil, errors.New("the API server's metrics lack " + requestMetric)
	}
	return all, nil
}

// since returns the requests that were made after before was taken.
func (now histograms) since(before histograms) (histograms, error) {
	for c, old := range before {
		if now[c].count() < old.count() {
			return nil, errors.New("the API server's counters went back: it restarted, or another replica answered")
		}
	}
	made := histograms{}
	for c, h := range now {
		if h.count() == before[c].count() {
			continue
		}
		made[c] = histogram{}
		for bound, count := range h {
			made[c][bound] = count - before[c][bound]
		}
	}
	return made, nil
}

func (h histogram) count() float64 { return h[math.Inf(1)] }

// quantile interpolates within a bucket. Past the last bound, it returns that bound.
func (h histogram) quantile(q float64) time.Duration {
	var bounds []float64
	for bound := range h {
		bounds = append(bounds, bound)
	}
	slices.Sort(bounds)
	rank, seconds, below := q*h.count(), 0.0, 0.0
	for _, bound := range bounds {
		if math.IsInf(bound, 1) {
			break
		}
		if h[bound] >= rank && h[bound] > below {
			seconds += (bound - seconds) * (rank - below) / (h[bound] - below)
			break
		}
		seconds, below = bound, h[bound]
	}
	return time.Duration(seconds * float64(time.Second))
}
