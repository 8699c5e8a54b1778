package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// QuotaID names a limit of the Service Quotas API.
type QuotaID struct{ ServiceCode, QuotaCode string }

// Quota returns the limit that applies to the account in the region.
func (c Client) Quota(ctx context.Context, id QuotaID) (float64, error) {
	const action = "GetServiceQuota"
	request, _ := json.Marshal(id) // two strings
	header := http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"ServiceQuotasV20190624." + action}}
	status, body, err := c.post(ctx, service{id: "Service Quotas", name: "servicequotas"}, header, string(request))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", action, err)
	}
	var reply struct {
		Quota   struct{ Value *float64 }
		Code    string `json:"__type"`
		Message string
	}
	if json.Unmarshal(body, &reply) != nil || reply.Quota.Value == nil {
		return 0, &Error{Action: action, Code: reply.Code, Message: reply.Message, Status: status}
	}
	return *reply.Quota.Value, nil
}
