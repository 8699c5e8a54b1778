package fakecloud

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Policy is an IAM policy of Allow statements with StringEquals conditions. Any other is refused.
type Policy struct {
	Version   string
	Statement []struct {
		Sid, Effect      string
		Action, Resource oneOrMore
		Condition        struct{ StringEquals map[string]oneOrMore }
	}
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(o))
}

func (o oneOrMore) matches(value string) bool {
	return slices.ContainsFunc(o, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(value)
	})
}

// ParsePolicy reads a policy document.
func ParsePolicy(document string) (policy Policy, err error) {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&policy)
	return policy, err
}

// Access is one action on one resource. A call that names several resources needs each allowed.
type Access struct {
	Action, Region string
	// Kind is that in the resource's ARN, such as volume.
	Kind                      string
	RequestTags, ResourceTags map[string]string
	// CreateAction is set for the tagging that a creating call implies.
	CreateAction string
}

// Allows judges an access as IAM would.
func (p Policy) Allows(access Access) bool {
	service, _, _ := strings.Cut(access.Action, ":")
	keys := map[string]string{"aws:RequestedRegion": access.Region, service + ":CreateAction": access.CreateAction}
	for key, value := range access.RequestTags {
		keys["aws:RequestTag/"+key] = value
	}
	for key, value := range access.ResourceTags {
		keys["aws:ResourceTag/"+key] = value
	}
	for _, s := range p.Statement {
		applies := s.Effect == "Allow" && s.Action.matches(access.Action) &&
			s.Resource.matches("arn:aws:"+service+":"+access.Region+":111111111111:"+access.Kind+"/id")
		for key, values := range s.Condition.StringEquals {
			applies = applies && slices.Contains(values, keys[key])
		}
		if applies {
			return true
		}
	}
	return false
}

// RolePolicy returns the document of a role's policy.
func (a *AWS) RolePolicy(role string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.things["role/"+role].attrs["document"]
}
