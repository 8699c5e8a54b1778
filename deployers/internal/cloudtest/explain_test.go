package cloudtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// preflight returns the failures and the warnings, a line each.
func (w *world) preflight(t *testing.T, ref deployers.Ref, want deployers.Spec) (failed, warned string) {
	for _, c := range w.deployer().(deployers.Preflighter).Preflight(bounded(t), ref, want) {
		if line := c.Detail + "; " + c.Remedy + "\n"; c.Failed {
			failed += line
		} else if c.Remedy != "" {
			warned += line
		}
	}
	return failed, warned
}

func TestPreflightComparesQuotas(t *testing.T) {
	// What two workers need, with what the bystander already uses.
	needs := map[string]map[string]int{
		"gce": {"CPUS": 6, "CPUS_ALL_REGIONS": 6, "INSTANCES": 3, "IN_USE_ADDRESSES": 4, "SSD_TOTAL_GB": 150, "NETWORKS": 3},
		"gke": {"CPUS": 4, "IN_USE_ADDRESSES": 2, "SSD_TOTAL_GB": 100},
		"aws": {"VPCs": 2, "vCPUs": 12},
	}
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.bystander(t)
		for quota, need := range needs[w.definition.Name] {
			w.fake.Limit(quota, need-1)
			failed, _ := w.preflight(t, w.ref(t, "subject"), w.spec)
			mentions(t, failed, quota, "--nodes")
			w.fake.Limit(quota, need)
			failed, warned := w.preflight(t, w.ref(t, "subject"), w.spec)
			equal(t, "with just enough "+quota, failed+warned, "")
		}
	})
}

func TestPreflightNamesMissingPermissions(t *testing.T) {
	permissions := map[string][]string{
		"gce": {"compute.instances.setMetadata", "compute.firewalls.delete", "iam.serviceAccounts.actAs"},
		"gke": {"container.clusters.create", "compute.disks.delete", "iam.serviceAccounts.actAs"},
		"aws": {"iam:PassRole", "ec2:CreateVpc"},
	}
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		if w.google == nil { // a policy may allow it on resources that do not exist yet
			w.fake.Deny("ec2:TerminateInstances")
			_, warned := w.preflight(t, w.ref(t, "subject"), w.spec)
			mentions(t, warned, "ec2:TerminateInstances")
		}
		for _, permission := range permissions[w.definition.Name] {
			w.fake.Deny(permission)
			failed, _ := w.preflight(t, w.ref(t, "subject"), w.spec)
			mentions(t, failed, permission)
		}
	})
}

func TestPreflightOnlyWarnsOfWhatItMayNotAsk(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.fake.Intercept(func(call string) fakecloud.Fault {
			if regexp.MustCompile("testIamPermissions|Simulate|GetServiceQuota").MatchString(call) {
				return fakecloud.Refuse
			}
			return fakecloud.Serve
		})
		failed, warned := w.preflight(t, w.ref(t, "subject"), w.spec)
		equal(t, "failures", failed, "")
		mentions(t, warned, "not checked", "injected refusal")
	})
}

func TestAComponentThatCannotRunEndsUpWithItsReason(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ cloud, workload, reason, says string }{
		{"gce", "disk-node", "ImagePullBackOff", "not found"},
		{"aws", "disk-controller", "ImagePullBackOff", "aws-ebs-csi-driver"},
		{"aws", "cloud-controller-manager", "CrashLoopBackOff", "cloud-controller-manager-abcde/log?container=c0&previous=true"},
	} {
		w := newWorld(t, c.cloud)
		w.guests.Fail(c.workload, c.reason)
		_, err := w.deployer().Up(bounded(t), w.ref(t, "subject"), w.spec)
		mentions(t, fmt.Sprint(err), c.workload, c.reason, c.says)
	}
}

func TestTheDumpHasTheComponentsLogs(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		ref, dir := w.up(t, "subject"), t.TempDir()
		w.guests.Fail("disk-controller", "CrashLoopBackOff")
		check(t, w.deployer().(deployers.LogCollector).CollectLogs(bounded(t), ref, dir))
		for file, text := range map[string]string{
			"cloud-controller-manager-abcde_c0.log": "container=c0", "disk-node-abcde_c1.log": "container=c1",
			"disk-controller-abcde_c2.previous.log": "previous=true", "kube-apiserver.log": "kube-apiserver",
		} {
			data, _ := os.ReadFile(filepath.Join(dir, "kt-subject-control-1", file))
			mentions(t, string(data), text)
		}
	})
}

func TestTheCloudControllerFollowsTheClustersVersion(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		for i, c := range [][3]string{
			{"v1.31.4", "v30.", "v1.31."}, {"v1.32.3", "v32.", "v1.32."}, {"v1.33.4", "v33.", "v1.33."},
			{"v1.35.0-alpha.1.5+abc", "v35.", "v1.35."}, {"v1.36.8", "v36.", "v1.36."},
			{"v1.37.3", "v37.", "v1.37."}, {"v1.99.0", "v37.", "v1.37."},
		} {
			earlier := len(w.guests.Changes())
			w.spec.Version = c[0]
			w.up(t, fmt.Sprint("subject", i))
			mentions(t, w.guests.Changes()[earlier:], "cloud-controller-manager:"+c[1+slices.Index(onKubeadm, w.definition.Name)])
		}
	})
}
