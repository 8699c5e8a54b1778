package fakecloud

import (
	"net/http"
	"slices"
	"strings"
)

// query serves the services other than EC2, which share a wire format.
func (a *AWS) query(action string, r request) (string, *refusal) {
	switch action {
	case "GetCallerIdentity":
		account := map[string]string{AccessKey: "111111111111", OtherAccessKey: "222222222222"}[r.key]
		return fields("Account", account, "Arn", "arn:aws:sts::"+account+":assumed-role/tests/session"), nil
	case "GetRole":
		return xml("Role", fields("Arn", "arn:aws:iam::111111111111:role/ci/"+r.Get("RoleName"))), nil
	case "SimulatePrincipalPolicy":
		return a.simulate(r)
	case "DescribeLoadBalancers":
		return a.members("elb", "LoadBalancerDescriptions", r, func(t *thing) string {
			return fields("LoadBalancerName", t.id, "VPCId", t.vpc)
		})
	case "DescribeLoadBalancersV2":
		return a.members("nlb", "LoadBalancers", r, func(t *thing) string {
			return fields("LoadBalancerName", t.id, "LoadBalancerArn", t.id, "VpcId", t.vpc)
		})
	case "DescribeTargetGroupsV2":
		return a.members("targets", "TargetGroups", r, func(t *thing) string {
			return fields("TargetGroupName", t.id, "TargetGroupArn", t.id, "VpcId", t.vpc)
		})
	case "DeleteLoadBalancerV2":
		return a.drop("nlb", r.Get("LoadBalancerArn"), "")
	case "DeleteTargetGroupV2":
		return a.drop("targets", r.Get("TargetGroupArn"), "ResourceInUse")
	case "CreateLoadBalancer":
		return a.createBalancer(r)
	}
	if r.Has("LoadBalancerName") {
		return "", a.onBalancer(action, r)
	}
	return a.iam(action, r)
}

func (a *AWS) members(kind, list string, r request, describe func(*thing) string) (string, *refusal) {
	things, next := a.listed(kind, r.Get("Marker"), func(t *thing) bool {
		return strings.HasPrefix(t.made.Get("Path"), r.Get("PathPrefix"))
	})
	var members []string
	for _, t := range things {
		members = append(members, xml("member", describe(t)))
	}
	return xml(list, members...) + fields("NextMarker", next, "Marker", next), nil
}

func (a *AWS) createBalancer(r request) (string, *refusal) {
	t := a.things["elb/"+r.Get("LoadBalancerName")]
	if t == nil {
		needs, vpc := []string{"sg/" + r.Get("SecurityGroups.member.1")}, ""
		for _, id := range r.numbered("Subnets.member.%d") {
			subnet, no := a.find("subnet", id)
			if no != nil {
				return "", refuse(http.StatusBadRequest, "SubnetNotFound", "%s", no.message)
			}
			needs, vpc = append(needs, subnet.key()), subnet.vpc
		}
		t = a.add("elb", r.Get("LoadBalancerName"), vpc, r.tags("Tags.member"), r.Values, needs...)
		t.attrs["address"] = a.guests.Open()
	}
	return fields("DNSName", t.attrs["address"]), nil
}

func (a *AWS) onBalancer(action string, r request) *refusal {
	t, no := a.find("elb", r.Get("LoadBalancerName"))
	switch {
	case no != nil:
		return no
	case action == "DeleteLoadBalancer":
		a.guests.Close(t.attrs["address"])
		delete(a.things, t.key())
		a.add("eni", "", "", nil, nil, t.needs...).state = "lingering"
	case action == "ConfigureHealthCheck":
		// Its TLS needs RSA key exchange, which API servers refuse from 1.30 on.
		if target := r.Get("HealthCheck.Target"); strings.HasPrefix(target, "SSL:") || strings.HasPrefix(target, "HTTPS:") {
			a.guests.Close(t.attrs["address"])
		}
	case r.Has("Instances.member.1.InstanceId"):
		instance, no := a.find("i", r.Get("Instances.member.1.InstanceId"))
		if no != nil {
			return refuse(http.StatusBadRequest, "InvalidInstance", "%s", no.message)
		}
		members := slices.DeleteFunc(strings.Fields(t.attrs["members"]), func(name string) bool { return name == instance.tags["Name"] })
		if strings.HasPrefix(action, "Register") {
			members = append(members, instance.tags["Name"])
		}
		t.attrs["members"] = strings.Join(members, " ")
		a.guests.Route(t.attrs["address"], members)
	}
	return nil
}

func (a *AWS) iam(action string, r request) (string, *refusal) {
	kind, name := "role", r.Get("RoleName")
	if strings.Contains(action, "InstanceProfile") {
		kind, name = "profile", r.Get("InstanceProfileName")
	}
	switch action {
	case "ListRoles":
		return a.members(kind, "Roles", r, func(t *thing) string {
			return fields("RoleName", t.id, "Description", t.made.Get("Description"))
		})
	case "ListInstanceProfiles":
		return a.members(kind, "InstanceProfiles", r, func(t *thing) string {
			var roles []string
			for _, key := range t.needs {
				roles = append(roles, xml("member", fields("RoleName", a.things[key].id)))
			}
			return fields("InstanceProfileName", t.id) + xml("Roles", roles...)
		})
	case "CreateRole", "CreateInstanceProfile":
		if a.things[kind+"/"+name] != nil {
			return "", refuse(http.StatusConflict, "EntityAlreadyExists", "%s exists", name)
		}
		a.add(kind, name, "", r.tags("Tags.member"), r.Values)
		return "", nil
	}
	t, no := a.find(kind, name)
	if no != nil {
		return "", no
	}
	switch action {
	case "PutRolePolicy":
		t.attrs["policy"], t.attrs["document"] = r.Get("PolicyName"), r.Get("PolicyDocument")
	case "DeleteRolePolicy":
		if t.attrs["policy"] != r.Get("PolicyName") {
			return "", refuse(http.StatusNotFound, "NoSuchEntity", "%s has no such policy", name)
		}
		t.attrs["policy"] = ""
	case "AddRoleToInstanceProfile":
		if len(t.needs) > 0 {
			return "", refuse(http.StatusConflict, "LimitExceeded", "a profile holds one role")
		}
		t.needs = []string{"role/" + r.Get("RoleName")}
	case "RemoveRoleFromInstanceProfile":
		t.release("role/" + r.Get("RoleName"))
	case "DeleteRole", "DeleteInstanceProfile":
		if t.attrs["policy"] != "" || len(t.needs) > 0 {
			return "", refuse(http.StatusConflict, "DeleteConflict", "%s is not empty", name)
		}
		return a.drop(kind, name, "DeleteConflict")
	default:
		return "", refuse(http.StatusBadRequest, "InvalidAction", "the fake has no %s", action)
	}
	return "", nil
}
