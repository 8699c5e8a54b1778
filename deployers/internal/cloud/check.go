package cloud

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kubetest/kubetest/deployers"
)

// Finding is the preflight check that failed with err, or else found detail.
func Finding(name, detail string, err error, remedy string) deployers.Check {
	if err != nil {
		return deployers.Check{Name: name, Detail: err.Error(), Remedy: remedy, Failed: true}
	}
	return deployers.Check{Name: name, Detail: detail}
}

// Unchecked is the warning for a check that the cloud refused to answer. Up may still work.
func Unchecked(name string, err error, remedy string) deployers.Check {
	return deployers.Check{Name: name, Detail: "not checked: " + err.Error(), Remedy: remedy}
}

// Quota is a limit of the account, and how much of it Up would take.
type Quota struct {
	Name              string
	Limit, Used, Need int
}

// CheckQuotas fails if any quota lacks the room.
func CheckQuotas(quotas []Quota) deployers.Check {
	var fitting, short []string
	for _, q := range quotas {
		if text := fmt.Sprintf("%s: %d needed, %d of %d free", q.Name, q.Need, max(0, q.Limit-q.Used), q.Limit); q.Used+q.Need > q.Limit {
			short = append(short, text)
		} else {
			fitting = append(fitting, q.Name)
		}
	}
	if len(short) > 0 {
		return Finding("quotas", "", errors.New(strings.Join(short, "; ")),
			"take other clusters down, ask for fewer --nodes or smaller machines or disks, choose another region, or have the quota raised")
	}
	return deployers.Check{Name: "quotas", Detail: "room in " + strings.Join(fitting, ", ")}
}

// CheckPermissions fails if any is missing.
func CheckPermissions(name string, missing []string) deployers.Check {
	if len(missing) > 0 {
		return Finding(name, "", errors.New("these credentials lack "+strings.Join(missing, ", ")),
			"grant the permissions in docs/clouds.md")
	}
	return deployers.Check{Name: name, Detail: "granted"}
}
