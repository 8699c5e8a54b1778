package cloud

import "github.com/kubetest/kubetest/deployers"

// Finding is the preflight check that failed with err, or else found detail.
func Finding(name, detail string, err error, remedy string) deployers.Check {
	if err != nil {
		return deployers.Check{Name: name, Detail: err.Error(), Remedy: remedy, Failed: true}
	}
	return deployers.Check{Name: name, Detail: detail}
}
