package kind

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers"
)

// checkMachine looks at the limits of this machine, if that is where the nodes will run.
func (d deployer) checkMachine(engine engineInfo, nodes int) []deployers.Check {
	if !engine.local {
		return nil
	}
	// The needs leave room for what a desktop already uses.
	checks := d.checkInotify("max_user_instances", 64+32*nodes, 1024)
	checks = append(checks, d.checkInotify("max_user_watches", 16384*nodes, 524288)...)
	var disk unix.Statfs_t
	if unix.Statfs(engine.storage, &disk) == nil {
		checks = append(checks, checkDisk(engine.storage, disk.Bavail*uint64(disk.Bsize), nodes))
	}
	return checks
}

func (d deployer) checkInotify(limit string, need, advice int) []deployers.Check {
	data, err := os.ReadFile(filepath.Join(d.procRoot, "sys/fs/inotify", limit))
	if err != nil {
		return nil
	}
	have, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil {
		return nil
	}
	check := deployers.Check{Name: "inotify limit", Detail: fmt.Sprintf("fs.inotify.%s is %d", limit, have)}
	if have < need {
		check.Detail += `, so pods and kubelets may fail with "too many open files"`
		check.Remedy = fmt.Sprintf("sudo sysctl fs.inotify.%s=%d", limit, max(advice, need))
	}
	return []deployers.Check{check}
}

func checkDisk(path string, free uint64, nodes int) deployers.Check {
	const gib = 1 << 30
	check := deployers.Check{Name: "disk space", Detail: fmt.Sprintf("%.1f GiB free in %s", float64(free)/gib, path)}
	if comfortable := uint64(2 + 2*nodes); free < comfortable*gib {
		check.Remedy = fmt.Sprintf("free up to %d GiB there, for instance by pruning unused images", comfortable)
		// Each node starts by copying the images that it came with.
		check.Failed = free < uint64(nodes)*gib/2
	}
	return check
}
