package fakecloud

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// quota answers the Service Quotas API for the limits on VPCs and on vCPUs.
func (a *AWS) quota(w http.ResponseWriter, r *http.Request) {
	var asked struct{ ServiceCode, QuotaCode string }
	_ = json.NewDecoder(r.Body).Decode(&asked) // then it asks for no quota that exists
	fault := a.fate("GetServiceQuota")
	a.mu.Lock()
	defer a.mu.Unlock()
	name := map[string]string{"vpc L-F678F1CE": "VPCs", "ec2 L-1216C47A": "vCPUs"}[asked.ServiceCode+" "+asked.QuotaCode]
	if name == "" || fault != Serve {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"__type": "AccessDeniedException", "Message": "injected refusal"}`)
		return
	}
	fmt.Fprintf(w, `{"Quota": {"Value": %d.0}}`, a.limit(name, 32))
}

func (a *AWS) simulate(r request) (string, *refusal) {
	if r.Get("PolicySourceArn") != "arn:aws:iam::111111111111:role/ci/tests" {
		return "", refuse(http.StatusBadRequest, "InvalidInput", "%s is no user, group or role", r.Get("PolicySourceArn"))
	}
	var results []string
	for _, action := range r.numbered("ActionNames.member.%d") {
		decision := "allowed"
		if slices.Contains(a.denied, action) {
			decision = "implicitDeny"
		}
		results = append(results, xml("member", fields("EvalActionName", action, "EvalDecision", decision)))
	}
	return xml("EvaluationResults", results...), nil
}

func (a *AWS) dryRun(action string) *refusal {
	if slices.Contains(a.denied, "ec2:"+action) {
		return refuse(http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform: ec2:%s", action)
	}
	return refuse(http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set")
}
