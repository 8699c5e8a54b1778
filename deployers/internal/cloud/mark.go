package cloud

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
)

// The keys of a Mark. A sweep from another machine, by another version, relies on them.
const (
	KeyID         = "kubetest-id"
	keyDeployment = "kubetest-deployment"
	keyName       = "kubetest-cluster"
	keyExpires    = "kubetest-expires" // seconds since 1970
)

// Mark is the labels or tags that say whose a resource is.
type Mark map[string]string

// MarkOf returns what goes on each resource of ref, in the call that creates it.
// Its values are valid Google labels, the strictest kind.
func MarkOf(ref deployers.Ref) Mark {
	mark := Mark{
		KeyID: ref.ID, keyDeployment: ref.Deployment,
		keyName: strings.ReplaceAll(strings.ToLower(ref.Name), ".", "-"),
	}
	if !ref.Expires.IsZero() {
		mark[keyExpires] = strconv.FormatInt(ref.Expires.Unix(), 10)
	}
	return mark
}

// Prefix starts the name of each resource that ref's deployer creates.
func Prefix(ref deployers.Ref) string { return "kt-" + ref.ID }

// Description is the form of m for a resource that takes no labels.
func (m Mark) Description() string {
	text, _ := json.Marshal(m)
	return string(text)
}

// ParseDescription undoes Description. Any other text gives no mark.
func ParseDescription(text string) Mark {
	var mark Mark
	if json.Unmarshal([]byte(text), &mark) != nil {
		return nil
	}
	return mark
}

// Pairs returns m as key=value,key=value.
func (m Mark) Pairs() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, key+"="+m[key])
	}
	return strings.Join(pairs, ",")
}

// Owns reports whether m says that its resource belongs to ref.
func (m Mark) Owns(ref deployers.Ref) bool { return ref.ID != "" && m[KeyID] == ref.ID }

// Clusters returns one Ref for each cluster of a deployment that marked any of
// resources. A cluster with no readable expiry is never offered to a sweep.
func Clusters(resources []Resource, deployment string, options deployers.Options) []deployers.Ref {
	// Anybody can write a label, and a Ref's fields end up in file names.
	plain := regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	found := map[string]deployers.Ref{}
	for _, resource := range resources {
		mark := resource.Mark
		expires, err := strconv.ParseInt(mark[keyExpires], 10, 64)
		if err != nil || mark[keyDeployment] != deployment || !plain.MatchString(mark[KeyID]) {
			continue
		}
		ref := deployers.Ref{Deployment: deployment, ID: mark[KeyID], Expires: time.Unix(expires, 0).UTC(), Options: options}
		// With the ID, since runs on different machines can choose the same name.
		if ref.Name = mark[keyName] + "-" + ref.ID; !plain.MatchString(ref.Name) {
			ref.Name = Prefix(ref)
		}
		if ref.Expires.After(found[ref.ID].Expires) {
			found[ref.ID] = ref
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b deployers.Ref) int { return cmp.Compare(a.ID, b.ID) })
}
