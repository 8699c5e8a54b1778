package pods

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// reportUnenforced names what a container asks for and does not get.
func (p *pod) reportUnenforced(c *corev1.Container) {
	if asked := unenforced(&p.object.Spec, c); len(asked) > 0 {
		p.runtime.config.Notices.Warn(fmt.Sprintf("not enforced on local, for %s: %s", p.describe(c), strings.Join(asked, ", ")))
	}
}

// describe is alike for all pods of one workload, so that a notice is given once.
func (p *pod) describe(c *corev1.Container) string {
	name := p.object.Name
	if prefix := p.object.GenerateName; prefix != "" {
		name = strings.Replace(prefix, "-"+p.object.Labels["pod-template-hash"]+"-", "-", 1) + "*"
	}
	return fmt.Sprintf("the container %s of %s/%s", c.Name, p.object.Namespace, name)
}

func unenforced(pod *corev1.PodSpec, c *corev1.Container) (asked []string) {
	own, shared := ptr.Deref(c.SecurityContext, corev1.SecurityContext{}), ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{})
	seccomp, appArmor := cmp.Or(own.SeccompProfile, shared.SeccompProfile), cmp.Or(own.AppArmorProfile, shared.AppArmorProfile)
	limits := corev1.ResourceList{}
	maps.Copy(limits, ptr.Deref(pod.Resources, corev1.ResourceRequirements{}).Limits)
	maps.Copy(limits, c.Resources.Limits)
	for name := range limits { // those of device plugins too
		asked = append(asked, "the limit on "+string(name))
	}
	for _, volume := range pod.Volumes {
		mounted := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		if mounted && volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil {
			asked = append(asked, "the sizeLimit of "+volume.Name)
		}
	}
	for what, is := range map[string]bool{
		"privileged":            isTrue(own.Privileged),
		"hostPID":               pod.HostPID,
		"hostIPC":               pod.HostIPC,
		"shareProcessNamespace": isTrue(pod.ShareProcessNamespace),
		"runtimeClassName":      pod.RuntimeClassName != nil,
		"the resource claims":   len(c.Resources.Claims) > 0,
		"volumeDevices":         len(c.VolumeDevices) > 0,
		"seLinuxOptions":        cmp.Or(own.SELinuxOptions, shared.SELinuxOptions) != nil,
		"seccompProfile":        seccomp != nil && seccomp.Type != corev1.SeccompProfileTypeUnconfined,
		"appArmorProfile":       appArmor != nil && appArmor.Type != corev1.AppArmorProfileTypeUnconfined,
	} {
		if is {
			asked = append(asked, what)
		}
	}
	slices.Sort(asked)
	return asked
}

// reportOneUser says, when a container of root has failed by itself, what it may have lacked.
func (c *container) reportOneUser(code int) {
	const signalled = 128
	if machine := c.pod.machine; machine.IDs == 1 && c.command.UID == 0 && code > 0 && code < signalled {
		c.pod.runtime.config.Notices.Warn(fmt.Sprintf("%s failed. It has one user only, so it cannot call chown or change its user: %v",
			c.name, machine.WhyOneUser))
	}
}
