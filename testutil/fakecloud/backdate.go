package fakecloud

import (
	"regexp"
	"strings"
)

const (
	expiresKey = "kubetest-expires"
	longAgo    = "1"
)

// backdated returns a description with its expiry in the past, if it is the cluster's.
func backdated(description, cluster string) string {
	if !strings.Contains(description, `"kubetest-cluster":"`+cluster+`"`) {
		return description
	}
	return regexp.MustCompile(`("`+expiresKey+`":")\d+`).ReplaceAllString(description, "${1}"+longAgo)
}

func (g *Google) Backdate(cluster string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, o := range g.objects {
		o["description"] = backdated(o.text("description"), cluster)
		for _, field := range []string{"labels", "resourceLabels"} {
			if labels := asObject(o[field]); labels["kubetest-cluster"] == cluster {
				labels[expiresKey] = longAgo
			}
		}
	}
}

func (a *AWS) Backdate(cluster string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.things {
		if t.tags["kubetest-cluster"] == cluster {
			t.tags[expiresKey] = longAgo
		}
		if t.kind == "role" {
			t.made.Set("Description", backdated(t.made.Get("Description"), cluster))
		}
	}
}
