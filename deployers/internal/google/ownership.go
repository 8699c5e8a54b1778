package google

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// isOurName recognises what we named, and the nodes and tags that GKE named after our cluster.
func (p *Project) isOurName(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(name, "gke-")+"-", p.Prefix()+"-")
}

// ownership decides what is the cluster's. Its controllers put no label on a
// Service's balancer, but they name its parts alike, and two of those parts,
// the firewall rule and the pool, point at our nodes. The Service's UID gives the name too.
type ownership struct {
	*Project
	notes
}

func (o ownership) learn(items []item) {
	service, cluster := regexp.MustCompile(`\ba[0-9a-f]{31}\b`), regexp.MustCompile(`^k8s-([0-9a-f]{16})-node`)
	byController := func(name string) bool { return strings.HasPrefix(name, "k8s") || service.MatchString(name) }
	for _, i := range items {
		if !byController(i.name) || !o.servesOurNodes(i) {
			continue
		}
		o.Names[i.name] = true
		if name := service.FindString(i.name); name != "" {
			o.Names[name] = true
		}
		if match := cluster.FindStringSubmatch(i.name); match != nil {
			o.Names[match[0]], o.Names["k8s-ig--"+match[1]] = true, true
		}
		if check, ok := strings.CutSuffix(i.name, "-fw"); ok { // GKE's rule for a health check
			o.Names[check] = true
		}
	}
	// GKE names a forwarding rule unlike the backend service behind it.
	for _, i := range items {
		if byController(i.name) && o.Names[i.backend] {
			o.Names[i.name] = true
		}
	}
}

func (o ownership) servesOurNodes(i item) bool {
	return len(i.targets) > 0 && !slices.ContainsFunc(i.targets, func(target string) bool { return !o.isOurName(path.Base(target)) })
}

func (o ownership) owns(i item) bool {
	return i.Mark.Owns(o.Ref) || o.Names[i.name] || i.cluster == o.Prefix() ||
		relative(i.network) == "projects/"+o.ID+"/global/networks/"+o.Prefix()
}
