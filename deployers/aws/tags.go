package aws

import (
	"maps"
	"slices"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// clusterTag is how the cloud controller finds the cluster's instances, subnets and one security group.
func (a *account) clusterTag() string { return "kubernetes.io/cluster/" + a.prefix() }

// tags returns what a creating call puts on a resource: the mark, a name, and each of extra with the value "owned".
func (a *account) tags(kind, name string, extra ...string) []api.TagSpecification {
	all := cloud.MarkOf(a.ref)
	all["Name"] = name
	for _, key := range extra {
		all[key] = "owned"
	}
	return []api.TagSpecification{{ResourceType: kind, Tags: asTags(all)}}
}

func asTags(mark cloud.Mark) (tags []api.Tag) {
	for _, key := range slices.Sorted(maps.Keys(mark)) {
		tags = append(tags, api.Tag{Key: key, Value: mark[key]})
	}
	return tags
}

func markOf(tags []api.Tag) cloud.Mark {
	mark := cloud.Mark{}
	for _, tag := range tags {
		mark[tag.Key] = tag.Value
	}
	return mark
}

func filter(name string, values ...string) api.Filter {
	return api.Filter{Name: name, Values: values}
}

func (a *account) marked() api.Filter { return filter("tag:"+cloud.KeyID, a.ref.ID) }
