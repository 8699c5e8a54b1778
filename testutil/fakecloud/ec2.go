package fakecloud

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (a *AWS) ec2(action string, r request) (string, *refusal) {
	tags := r.tags("TagSpecification.1.Tag")
	switch action {
	case "DescribeAvailabilityZones":
		var zones []string
		for _, letter := range []string{"d", "a", "b", "c"} {
			zones = append(zones, xml("item", fields("zoneName", r.region+letter)))
		}
		return xml("availabilityZoneInfo", zones...), nil
	case "DescribeImages":
		if r.Has("ImageId.1") && r.Get("ImageId.1") != "ami-0123" {
			return "", refuse(http.StatusBadRequest, "InvalidAMIID.NotFound", "The image id '%s' does not exist", r.Get("ImageId.1"))
		}
		return xml("imagesSet", xml("item", fields("imageId", "ami-0000", "creationDate", "2024-01-01")),
			xml("item", fields("imageId", "ami-0123", "creationDate", "2025-01-01", "rootDeviceName", "/dev/sda1"))), nil
	case "DescribeInstanceTypes":
		if !strings.HasSuffix(r.Get("InstanceType.1"), ".large") {
			return "", refuse(http.StatusBadRequest, "InvalidInstanceType",
				"The following supplied instance types do not exist: [%s]", r.Get("InstanceType.1"))
		}
		return xml("instanceTypeSet", xml("item", xml("vCpuInfo", fields("defaultVCpus", "2")))), nil
	case "DescribeTags":
		var items []string
		for _, t := range a.all("i") {
			key := r.Get("Filter.1.Value.1")
			if t.tags[key] != "" && (oneOrMore{cmp.Or(r.Get("Filter.2.Value.1"), "*")}).matches(t.tags[key]) {
				items = append(items, xml("item", fields("resourceId", t.id, "key", key, "value", t.tags[key])))
			}
		}
		return xml("tagSet", items...), nil
	case "CreateVpc":
		return xml("vpc", fields("vpcId", a.add("vpc", "", "", tags, r.Values).id)), nil
	case "CreateInternetGateway":
		return xml("internetGateway", fields("internetGatewayId", a.add("igw", "", "", tags, r.Values).id)), nil
	case "CreateSubnet", "CreateSecurityGroup", "ModifyVpcAttribute", "AttachInternetGateway", "DetachInternetGateway":
		vpc, no := a.find("vpc", r.Get("VpcId"))
		if no != nil {
			return "", no
		}
		return a.inVPC(action, r, vpc, tags)
	case "DescribeRouteTables":
		if vpc, _ := a.find("vpc", r.Get("Filter.1.Value.1")); vpc != nil {
			return xml("routeTableSet", xml("item", fields("routeTableId", "rtb-"+vpc.id))), nil
		}
		return "", nil
	case "CreateRoute":
		gateway, no := a.find("igw", r.Get("GatewayId"))
		if no == nil && "rtb-"+gateway.vpc != r.Get("RouteTableId") {
			no = refuse(http.StatusBadRequest, "InvalidParameterValue", "the route table and the gateway belong to different networks")
		}
		if no != nil {
			return "", no
		}
		return "", gateway.once("route", "RouteAlreadyExists")
	case "AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress":
		return "", a.changeRules(action, r)
	case "DeleteVpc":
		return a.drop("vpc", r.Get("VpcId"), "DependencyViolation")
	case "DeleteSubnet":
		return a.drop("subnet", r.Get("SubnetId"), "DependencyViolation")
	case "DeleteSecurityGroup":
		return a.drop("sg", r.Get("GroupId"), "DependencyViolation")
	case "DeleteNetworkInterface":
		return a.drop("eni", r.Get("NetworkInterfaceId"), "InvalidNetworkInterface.InUse")
	case "DeleteVolume":
		return a.drop("vol", r.Get("VolumeId"), "VolumeInUse")
	case "DeleteInternetGateway":
		if gateway := a.things["igw/"+r.Get("InternetGatewayId")]; gateway != nil && gateway.vpc != "" {
			return "", refuse(http.StatusBadRequest, "DependencyViolation", "the gateway is attached")
		}
		return a.drop("igw", r.Get("InternetGatewayId"), "")
	case "RunInstances":
		return a.runInstance(r)
	case "TerminateInstances", "StopInstances", "StartInstances", "GetConsoleOutput", "DetachVolume", "DeleteTags":
		return a.onInstance(action, r)
	}
	return a.describe(action, r)
}

// once refuses with a code when the same step is taken again.
func (t *thing) once(step, code string) *refusal {
	if t.attrs[step] != "" {
		return refuse(http.StatusBadRequest, code, "%s already has its %s", t.id, step)
	}
	t.attrs[step] = "done"
	return nil
}

func (a *AWS) inVPC(action string, r request, vpc *thing, tags map[string]string) (string, *refusal) {
	taken := func(kind, field string) bool {
		return slices.ContainsFunc(a.all(kind), func(t *thing) bool { return t.vpc == vpc.id && t.made.Get(field) == r.Get(field) })
	}
	switch action {
	case "ModifyVpcAttribute":
		return "", nil
	case "CreateSubnet":
		if taken("subnet", "CidrBlock") {
			return "", refuse(http.StatusBadRequest, "InvalidSubnet.Conflict", "the range conflicts with another subnet")
		}
		return xml("subnet", fields("subnetId", a.add("subnet", "", vpc.id, tags, r.Values).id)), nil
	case "CreateSecurityGroup":
		if taken("sg", "GroupName") {
			return "", refuse(http.StatusBadRequest, "InvalidGroup.Duplicate", "the group already exists")
		}
		return fields("groupId", a.add("sg", "", vpc.id, tags, r.Values).id), nil
	}
	gateway, no := a.find("igw", r.Get("InternetGatewayId"))
	switch {
	case no != nil:
		return "", no
	case action == "AttachInternetGateway":
		gateway.vpc, gateway.needs = vpc.id, []string{vpc.key()}
		return "", gateway.once("VPC", "Resource.AlreadyAssociated")
	case slices.ContainsFunc(append(a.all("i"), a.all("elb")...), func(t *thing) bool { return slices.Contains(t.needs, vpc.key()) }):
		return "", refuse(http.StatusBadRequest, "DependencyViolation", "the VPC has mapped public addresses")
	case !gateway.release(vpc.key()):
		return "", refuse(http.StatusBadRequest, "Gateway.NotAttached", "the gateway is not attached")
	}
	gateway.vpc = ""
	return "", nil
}

func (a *AWS) changeRules(action string, r request) *refusal {
	group, no := a.find("sg", r.Get("GroupId"))
	if no != nil {
		return no
	}
	missing := refuse(http.StatusBadRequest, "InvalidPermission.NotFound", "the group has no such rule")
	if other := r.Get("IpPermissions.1.Groups.1.GroupId"); other != "" && !group.release("sg/"+other) {
		return missing
	}
	rules := slices.Clone(group.rules) // a call that is refused changes nothing
	for i, protocol := range r.numbered("IpPermissions.%d.IpProtocol") {
		at := fmt.Sprintf("IpPermissions.%d.", i+1)
		for _, cidr := range r.numbered(at + "IpRanges.%d.CidrIp") {
			named := rule{protocol, r.Get(at + "FromPort"), r.Get(at + "ToPort"), cidr}
			switch index := slices.Index(rules, named); {
			case action == "RevokeSecurityGroupIngress" && index < 0:
				return missing
			case action == "RevokeSecurityGroupIngress":
				rules = slices.Delete(rules, index, index+1)
			case index >= 0:
				return refuse(http.StatusBadRequest, "InvalidPermission.Duplicate", "the group has that rule")
			default:
				rules = append(rules, named)
			}
		}
	}
	group.rules = rules
	return nil
}

func (a *AWS) describe(action string, r request) (string, *refusal) {
	shape, known := map[string]struct{ kind, set, id string }{
		"DescribeVpcs": {"vpc", "vpcSet", "vpcId"}, "DescribeSubnets": {"subnet", "subnetSet", "subnetId"},
		"DescribeSecurityGroups": {"sg", "securityGroupInfo", "groupId"}, "DescribeVolumes": {"vol", "volumeSet", "volumeId"},
		"DescribeInternetGateways":  {"igw", "internetGatewaySet", "internetGatewayId"},
		"DescribeNetworkInterfaces": {"eni", "networkInterfaceSet", "networkInterfaceId"},
		"DescribeInstances":         {"i", "reservationSet", "instanceId"},
	}[action]
	if !known {
		return "", refuse(http.StatusBadRequest, "InvalidAction", "the fake has no %s", action)
	}
	var things []*thing
	var next string
	if id := r.Get("InstanceId.1") + r.Get("VolumeId.1"); id != "" {
		t, no := a.find(shape.kind, id)
		if no != nil {
			return "", no
		}
		things = []*thing{t}
	} else {
		things, next = a.listed(shape.kind, r.Get("NextToken"), r.passes)
	}
	var items []string
	for _, t := range things {
		item := xml("item", fields(shape.id, t.id), a.details(t))
		if t.kind == "i" {
			item = xml("item", xml("instancesSet", item))
			a.advance(t)
		}
		items = append(items, item)
	}
	return xml(shape.set, items...) + fields("nextToken", next), nil
}

func (r request) passes(t *thing) bool {
	for i, name := range r.numbered("Filter.%d.Name") {
		value := t.vpc
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			value = t.tags[key]
		}
		if !slices.Contains(r.numbered(fmt.Sprintf("Filter.%d.Value.%%d", i+1)), value) {
			return false
		}
	}
	return true
}

func (a *AWS) details(t *thing) string {
	var tags, more []string
	for key, value := range t.tags {
		tags = append(tags, xml("item", fields("key", key, "value", value)))
	}
	text := xml("tagSet", tags...) + fields("vpcId", t.vpc)
	switch t.kind {
	case "i":
		return text + xml("instanceState", fields("name", t.state)) + xml("placement", fields("availabilityZone", t.attrs["zone"])) +
			fields("ipAddress", t.attrs["address"], "instanceType", t.made.Get("InstanceType")) +
			xml("cpuOptions", fields("coreCount", "1", "threadsPerCore", "2"))
	case "igw":
		if t.vpc != "" {
			more = append(more, xml("item", fields("vpcId", t.vpc)))
		}
	case "vol":
		for _, instance := range a.all("i") {
			if slices.Contains(instance.needs, t.key()) {
				more = append(more, xml("item", fields("instanceId", instance.id, "status", "attached")))
			}
		}
	case "sg":
		for _, key := range t.needs {
			if other, isGroup := strings.CutPrefix(key, "sg/"); isGroup {
				more = append(more, xml("item", fields("ipProtocol", "-1"), xml("groups", xml("item", fields("groupId", other)))))
			}
		}
		for _, r := range t.rules {
			more = append(more, xml("item", fields("ipProtocol", r.protocol, "fromPort", r.from, "toPort", r.to),
				xml("ipRanges", xml("item", fields("cidrIp", r.cidr)))))
		}
		return text + xml("ipPermissions", more...)
	}
	return text + fields("status", t.state) + xml("attachmentSet", more...)
}
