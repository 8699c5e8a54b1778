package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// images are fixed at Up, so that a machine added later matches the others.
type images struct {
	Replica image `json:"replica"`
	Worker  image `json:"worker"`
}

type image struct {
	ID         string `json:"id"`
	RootDevice string `json:"rootDevice"`
}

func (a *account) findImages(ctx context.Context) (found images, err error) {
	options := a.ref.Options
	if found.Worker, err = a.findImage(ctx, options["node-image"]); err != nil {
		return found, err
	}
	if found.Replica = found.Worker; options["master-image"] != options["node-image"] {
		found.Replica, err = a.findImage(ctx, options["master-image"])
	}
	return found, err
}

func (a *account) findImage(ctx context.Context, id string) (image, error) {
	what, query := id, &ec2.DescribeImagesInput{ImageIds: []string{id}}
	if id == "" {
		what = a.ref.Options["image-family"]
		query = &ec2.DescribeImagesInput{
			Owners: []string{a.ref.Options["image-project"]}, Filters: []types.Filter{filter("name", what), filter("state", "available")},
		}
	}
	pages := ec2.NewDescribeImagesPaginator(a.ec2, query)
	all, err := list(ctx, a, pages, func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	if err != nil {
		return image{}, fmt.Errorf("look up the image %s: %w", what, err)
	}
	if len(all) == 0 {
		return image{}, fmt.Errorf("%s has no image %s", a.region, what)
	}
	newest := slices.MaxFunc(all, func(x, y types.Image) int {
		return strings.Compare(sdk.ToString(x.CreationDate), sdk.ToString(y.CreationDate))
	})
	return image{ID: sdk.ToString(newest.ImageId), RootDevice: sdk.ToString(newest.RootDeviceName)}, nil
}

// findZones returns the zones of the option, or else the region's first three.
func (a *account) findZones(ctx context.Context) ([]string, error) {
	found, err := read(ctx, a, a.ec2.DescribeAvailabilityZones, &ec2.DescribeAvailabilityZonesInput{
		Filters: []types.Filter{filter("zone-type", "availability-zone"), filter("state", "available")},
	})
	if err != nil {
		return nil, fmt.Errorf("list the zones of %s: %w", a.region, err)
	}
	var known, chosen []string
	for _, zone := range found.AvailabilityZones {
		known = append(known, sdk.ToString(zone.ZoneName))
	}
	slices.Sort(known)
	for _, zone := range a.ref.Options.List("zone") {
		if !slices.Contains(known, zone) {
			return nil, fmt.Errorf("%s is not a zone of %s, which has %s", zone, a.region, strings.Join(known, ", "))
		}
		if !slices.Contains(chosen, zone) {
			chosen = append(chosen, zone)
		}
	}
	if len(chosen) == 0 {
		chosen = known[:min(3, len(known))]
	}
	return chosen, nil
}
