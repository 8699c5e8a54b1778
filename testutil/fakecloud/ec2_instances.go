package fakecloud

import (
	"encoding/base64"
	"net/http"
	"slices"
)

const longestUserData = 16384

func (a *AWS) runInstance(r request) (string, *refusal) {
	reply := func(t *thing) string { return xml("instancesSet", xml("item", fields("instanceId", t.id))) }
	for _, t := range a.all("i") {
		if t.made.Get("ClientToken") == r.Get("ClientToken") {
			return reply(t), nil
		}
	}
	script, err := base64.StdEncoding.DecodeString(r.Get("UserData"))
	if err != nil || len(script) > longestUserData || r.Get("ImageId") != "ami-0123" {
		return "", refuse(http.StatusBadRequest, "InvalidParameterValue", "bad image, or user data of %d bytes (%v)", len(script), err)
	}
	subnet, no := a.find("subnet", r.Get("NetworkInterface.1.SubnetId"))
	if no != nil {
		return "", no
	}
	group, no := a.find("sg", r.Get("NetworkInterface.1.SecurityGroupId.1"))
	if no != nil {
		return "", no
	}
	if name := r.Get("IamInstanceProfile.Name"); name != "" {
		// EC2 hears of a profile later than IAM does.
		if profile := a.things["profile/"+name]; profile == nil || len(profile.needs) == 0 || profile.once("first use", "") == nil {
			return "", refuse(http.StatusBadRequest, "InvalidParameterValue", "Invalid IAM Instance Profile name")
		}
	}
	zone := subnet.made.Get("AvailabilityZone")
	if slices.Contains(a.exhausted, zone) {
		return "", refuse(http.StatusInternalServerError, "InsufficientInstanceCapacity", "There is not enough capacity in %s", zone)
	}
	root := a.add("vol", "", "", r.tags("TagSpecification.2.Tag"), nil)
	t := a.add("i", "", subnet.vpc, r.tags("TagSpecification.1.Tag"), r.Values, subnet.key(), group.key(), root.key())
	t.state, t.attrs["zone"], t.attrs["root"] = "pending", zone, root.id
	t.attrs["address"] = a.newAddress()
	if _, simulated := a.guests.(*Simulation); simulated { // a real machine unseals for itself
		script = []byte(Unseal(string(script), t.tags))
	}
	a.guests.Boot(t.tags["Name"], t.id, string(script))
	return reply(t), nil
}

func (a *AWS) onInstance(action string, r request) (string, *refusal) {
	t, no := a.find("i", r.Get("InstanceId")+r.Get("InstanceId.1")+r.Get("ResourceId.1"))
	switch {
	case no != nil || t.state == "terminated":
		return "", no
	case action == "GetConsoleOutput":
		return fields("output", base64.StdEncoding.EncodeToString([]byte(a.guests.Console(t.tags["Name"])))), nil
	case action == "DeleteTags":
		delete(t.tags, r.Get("Tag.1.Key"))
	case action == "DetachVolume":
		if !t.release("vol/" + r.Get("VolumeId")) {
			return "", refuse(http.StatusBadRequest, "IncorrectState", "the volume is not attached")
		}
	case action == "TerminateInstances":
		t.state = "shutting-down"
	case action == "StopInstances":
		t.state, t.attrs["address"] = "stopping", ""
		a.guests.Power(t.tags["Name"], false)
	default:
		t.state, t.attrs["address"] = "pending", a.newAddress()
		a.guests.Power(t.tags["Name"], true)
	}
	return "", nil
}

// advance ends the change that an instance was seen to be in.
func (a *AWS) advance(t *thing) {
	switch t.state {
	case "pending":
		t.state = "running"
	case "stopping":
		t.state = "stopped"
	case "shutting-down":
		t.state, t.needs = "terminated", nil
		delete(a.things, "vol/"+t.attrs["root"])
		a.guests.Halt(t.tags["Name"])
	}
}
