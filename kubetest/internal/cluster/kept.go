package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// ResetCommand is what a user types to replace the named cluster.
func ResetCommand(name string) string { return "kubetest reset --cluster=" + name }

// Unlike refuses a kept cluster that cannot be made like a new one. how continues the cluster's name.
func Unlike(name, how string) error {
	return usage("cluster %s %s, so it may pass where a new one fails; replace it with: %s", name, how, ResetCommand(name))
}

// Unlike is the function of that name, for this cluster.
func (c *Handle) Unlike(format string, args ...any) error {
	return Unlike(c.name, fmt.Sprintf(format, args...))
}

// BaseChanged reports whether the request adds an add-on to a kept cluster, or changes its rules of simulation.
func (c *Handle) BaseChanged() bool {
	had, wanted := c.Record().Spec.Simulate, c.Spec.Simulate
	sameRules := had.IsZero() && wanted.IsZero() || sameJSON(had, wanted)
	return len(c.MissingAddons(nil)) > 0 || !sameRules
}

func sameJSON(a, b deployers.Simulation) bool {
	first, _ := json.Marshal(a) // both come from text
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// Follow gives a kept cluster the request's rules of simulation, and records how it is now described.
func (c *Handle) Follow(ctx context.Context, t runner.Task) error {
	if err := c.Simulate(ctx, t, c.Spec.Simulate); err != nil {
		return err
	}
	return c.Amend(ctx, func(record *ledger.Record) {
		record.Spec.Simulate = c.Spec.Simulate
		if c.Provenance != nil {
			record.SetUp, record.Provenance = c.SetUp, c.Provenance
		}
	})
}

// optionFiles returns, by option, the digest of each file that shapes the cluster.
func (c *Handle) optionFiles() map[string]string {
	digests := map[string]string{}
	for _, option := range c.Deployer.Options {
		path := c.Ref().Options[option.Key]
		if info, err := os.Stat(path); !option.Path || option.Key == KubeconfigOption || err != nil || !info.Mode().IsRegular() {
			continue
		}
		if file, err := os.Open(path); err == nil {
			digest := sha256.New()
			_, _ = io.Copy(digest, file) // a part has a digest of its own
			digests[option.Key] = hex.EncodeToString(digest.Sum(nil))
			_ = file.Close()
		}
	}
	return digests
}

// CheckOptionFiles refuses a kept cluster that was made from a file which has since changed.
func (c *Handle) CheckOptionFiles() error {
	then := c.Record().OptionFiles
	if len(then) == 0 {
		return nil
	}
	for key, digest := range c.optionFiles() {
		if had, known := then[key]; known && had != digest {
			return c.Unlike("was made from an earlier %s, which its option %s names", c.Ref().Options[key], key)
		}
	}
	return nil
}
