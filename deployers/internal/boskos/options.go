package boskos

import (
	"errors"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const (
	optionProject   = "project"
	optionURL       = "boskos-url"
	optionType      = "project-type"
	optionWait      = "boskos-wait"
	optionHeartbeat = "boskos-heartbeat"

	// prowURL is where a Prow job finds Boskos.
	prowURL = "http://boskos.test-pods.svc.cluster.local."
)

// Options lists the settings that a Leaser reads, apart from "project".
func Options() []deployers.Option {
	return []deployers.Option{
		{Key: optionURL, Check: cloud.IsURL, Help: "the Boskos server that lends a project or an account (default: Prow's)"},
		{Key: optionType, Help: "the Boskos resource type to lease"},
		{Key: optionWait, Default: "5m", Check: deployers.IsDuration, Help: "how long to wait for a free one"},
		{Key: optionHeartbeat, Default: "1m", Check: isInterval, Help: "how often the lease is renewed"},
	}
}

// Project returns the project that ref's cluster lives in: the leased one, else the option.
func Project(ref deployers.Ref) string {
	if ref.Lease != nil {
		return ref.Lease.Resource
	}
	return ref.Options[optionProject]
}

func isInterval(value string) error {
	if d, err := time.ParseDuration(value); err != nil || d <= 0 {
		return errors.New("want a duration above zero, such as 30s or 5m")
	}
	return nil
}
