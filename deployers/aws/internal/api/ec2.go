package api

type ec2[Out any] struct{ returns[Out] }

func (ec2[Out]) service() service { return service{"EC2", "ec2", "2016-11-15"} }

// Filter narrows a listing to what has one of the values.
type Filter struct {
	Name   string
	Values []string `query:"Value"`
}

// Tag is a key and its value, in any service.
type Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

// TagSpecification tags one kind of resource in the call that creates it.
type TagSpecification struct {
	ResourceType string
	Tags         []Tag `query:"Tag"`
}

// Created is the ID of a new VPC, subnet, gateway or security group.
type Created struct {
	VPC     string `xml:"vpc>vpcId"`
	Subnet  string `xml:"subnet>subnetId"`
	Gateway string `xml:"internetGateway>internetGatewayId"`
	Group   string `xml:"groupId"`
}

// The parts of a network.
type (
	Zone struct {
		Name string `xml:"zoneName"`
	}
	VPC struct {
		ID   string `xml:"vpcId"`
		Tags []Tag  `xml:"tagSet>item"`
	}
	Subnet struct {
		ID   string `xml:"subnetId"`
		VPC  string `xml:"vpcId"`
		Tags []Tag  `xml:"tagSet>item"`
	}
	Gateway struct {
		ID   string   `xml:"internetGatewayId"`
		VPCs []string `xml:"attachmentSet>item>vpcId"`
		Tags []Tag    `xml:"tagSet>item"`
	}
	RouteTable struct {
		ID string `xml:"routeTableId"`
	}
	NetworkInterface struct {
		ID               string `xml:"networkInterfaceId"`
		VPC              string `xml:"vpcId"`
		Status           string `xml:"status"`
		RequesterManaged bool   `xml:"requesterManaged"`
		Tags             []Tag  `xml:"tagSet>item"`
	}
	SecurityGroup struct {
		ID    string `xml:"groupId"`
		Name  string `xml:"groupName"`
		VPC   string `xml:"vpcId"`
		Rules []Rule `xml:"ipPermissions>item"`
		Tags  []Tag  `xml:"tagSet>item"`
	}
	Rule struct {
		Protocol string      `xml:"ipProtocol" query:"IpProtocol"`
		FromPort *int        `xml:"fromPort"`
		ToPort   *int        `xml:"toPort"`
		Ranges   []RuleRange `xml:"ipRanges>item" query:"IpRanges"`
		Groups   []RuleGroup `xml:"groups>item"`
	}
	RuleRange struct {
		CIDR string `xml:"cidrIp" query:"CidrIp"`
	}
	RuleGroup struct {
		ID string `xml:"groupId" query:"GroupId"`
	}
)

// The calls on a network.
type (
	DescribeAvailabilityZones struct {
		ec2[Page[Zone]]
		Filter []Filter
	}
	CreateVpc struct {
		ec2[Created]
		CidrBlock        string
		TagSpecification []TagSpecification
		DryRun           bool
	}
	ModifyVpcAttribute struct {
		ec2[None]
		VpcId              string
		EnableDnsHostnames bool `query:"EnableDnsHostnames.Value"`
	}
	DescribeVpcs struct {
		ec2[Page[VPC]]
		Filter []Filter
	}
	DeleteVpc struct {
		ec2[None]
		VpcId string
	}
	CreateSubnet struct {
		ec2[Created]
		VpcId, AvailabilityZone, CidrBlock string
		TagSpecification                   []TagSpecification
	}
	DescribeSubnets struct {
		ec2[Page[Subnet]]
		Filter []Filter
	}
	DeleteSubnet struct {
		ec2[None]
		SubnetId string
	}
	CreateInternetGateway struct {
		ec2[Created]
		TagSpecification []TagSpecification
	}
	AttachInternetGateway struct {
		ec2[None]
		InternetGatewayId, VpcId string
	}
	DetachInternetGateway    AttachInternetGateway
	DescribeInternetGateways struct {
		ec2[Page[Gateway]]
		Filter []Filter
	}
	DeleteInternetGateway struct {
		ec2[None]
		InternetGatewayId string
	}
	DescribeRouteTables struct {
		ec2[Page[RouteTable]]
		Filter []Filter
	}
	CreateRoute struct {
		ec2[None]
		RouteTableId, DestinationCidrBlock, GatewayId string
	}
	CreateSecurityGroup struct {
		ec2[Created]
		VpcId, GroupName, GroupDescription string
		TagSpecification                   []TagSpecification
	}
	AuthorizeSecurityGroupIngress struct {
		ec2[None]
		GroupId       string
		IpPermissions []Rule
	}
	RevokeSecurityGroupIngress AuthorizeSecurityGroupIngress
	DescribeSecurityGroups     struct {
		ec2[Page[SecurityGroup]]
		Filter []Filter
	}
	DeleteSecurityGroup struct {
		ec2[None]
		GroupId string
	}
	DescribeNetworkInterfaces struct {
		ec2[Page[NetworkInterface]]
		Filter []Filter
	}
	DeleteNetworkInterface struct {
		ec2[None]
		NetworkInterfaceId string
	}
)
