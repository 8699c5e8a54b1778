package api

type elb[Out any] struct{ returns[Out] }

func (elb[Out]) service() service {
	return service{"Elastic Load Balancing", "elasticloadbalancing", "2012-06-01"}
}

type elbV2[Out any] struct{ returns[Out] }

func (elbV2[Out]) service() service {
	return service{"Elastic Load Balancing v2", "elasticloadbalancing", "2015-12-01"}
}

// Balancers and their parts.
type (
	ClassicBalancer struct{ LoadBalancerName, DNSName, VPCId string }
	Balancer        struct{ LoadBalancerName, LoadBalancerArn, VpcId string }
	TargetGroup     struct{ TargetGroupName, TargetGroupArn, VpcId string }
	Member          struct{ InstanceId string }
	Listener        struct {
		Protocol                       string
		LoadBalancerPort, InstancePort int
	}
	HealthCheck struct {
		Target                                                  string
		Interval, Timeout, HealthyThreshold, UnhealthyThreshold int
	}
)

// The calls on balancers.
type (
	CreateLoadBalancer struct {
		elb[ClassicBalancer]
		LoadBalancerName        string
		Subnets, SecurityGroups []string
		Listeners               []Listener
		Tags                    []Tag
	}
	ConfigureHealthCheck struct {
		elb[None]
		LoadBalancerName string
		HealthCheck      HealthCheck
	}
	ModifyLoadBalancerAttributes struct {
		elb[None]
		LoadBalancerName string
		CrossZone        bool `query:"LoadBalancerAttributes.CrossZoneLoadBalancing.Enabled"`
		IdleSeconds      int  `query:"LoadBalancerAttributes.ConnectionSettings.IdleTimeout"`
	}
	RegisterInstancesWithLoadBalancer struct {
		elb[None]
		LoadBalancerName string
		Instances        []Member
	}
	DeregisterInstancesFromLoadBalancer RegisterInstancesWithLoadBalancer
	DescribeLoadBalancers               struct{ elb[Page[ClassicBalancer]] }
	DeleteLoadBalancer                  struct {
		elb[None]
		LoadBalancerName string
	}
	DescribeLoadBalancersV2 struct{ elbV2[Page[Balancer]] }
	DeleteLoadBalancerV2    struct {
		elbV2[None]
		LoadBalancerArn string
	}
	DescribeTargetGroupsV2 struct{ elbV2[Page[TargetGroup]] }
	DeleteTargetGroupV2    struct {
		elbV2[None]
		TargetGroupArn string
	}
)
