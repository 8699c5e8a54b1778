package aws

import (
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// clusterTag is how the cloud controller finds the cluster's instances, subnets and one security group.
func (a *account) clusterTag() string { return "kubernetes.io/cluster/" + a.prefix() }

// tags returns what a creating call puts on a resource: the mark, a name, and each of extra with the value "owned".
func (a *account) tags(kind types.ResourceType, name string, extra ...string) []types.TagSpecification {
	all := cloud.MarkOf(a.ref)
	all["Name"] = name
	for _, key := range extra {
		all[key] = "owned"
	}
	tags := asTags(all, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
	return []types.TagSpecification{{ResourceType: kind, Tags: tags}}
}

// asTags converts a mark to the Tag type of one of the SDK's services.
func asTags[Tag any](mark cloud.Mark, tag func(key, value *string) Tag) (tags []Tag) {
	for _, key := range slices.Sorted(maps.Keys(mark)) {
		tags = append(tags, tag(&key, new(mark[key])))
	}
	return tags
}

func markOf(tags []types.Tag) cloud.Mark {
	mark := cloud.Mark{}
	for _, tag := range tags {
		mark[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	return mark
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func (a *account) marked() types.Filter { return filter("tag:"+cloud.KeyID, a.ref.ID) }
