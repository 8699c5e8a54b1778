package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/network"
	"github.com/kubetest/kubetest/deployers/local/pods/images"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/deployers/local/pods/volumes"
)

// specify works out what a container runtime would be asked to run. Its errors read as a kubelet's.
func (p *pod) specify(ctx context.Context, c *corev1.Container, image *images.Image) (spec sandbox.Container, err error) {
	security := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	user, err := p.user(c.Name, security, image)
	if err != nil {
		return spec, err
	}
	env, err := p.environment(ctx, c)
	if err != nil {
		return spec, err
	}
	spec = sandbox.Container{
		Command: sandbox.Command{
			Args: commandLine(c, image, env), Env: env.over(image.Config.Env, network.Hostname(p.object), user.Home),
			Dir: path.Join("/", cmp.Or(c.WorkingDir, image.Config.WorkingDir)),
			UID: user.UID, GID: user.GID, Groups: user.Groups, Terminal: c.TTY,
			Capabilities:    capabilities(security),
			NoNewPrivileges: security.AllowPrivilegeEscalation != nil && !*security.AllowPrivilegeEscalation,
		},
		Root: image.Root, ReadOnlyRoot: isTrue(security.ReadOnlyRootFilesystem),
	}
	if spec.Alone(p.machine.IDs) {
		spec.Modes = image.Modes(user)
	} else if group := p.volumeGroup(); group != nil {
		spec.Groups = append(spec.Groups, *group)
	}
	if len(spec.Args) == 0 {
		return spec, errors.New("no command specified")
	}
	if err := p.volumes.Fill(ctx, c.VolumeMounts); err != nil { // its image, or it, may be newer than the sandbox
		return spec, err
	}
	spec.Mounts, err = p.mounts(c, env, spec.ReadOnlyRoot)
	if p.runtime.isCovered(image) {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: p.runtime.config.CoverDir, Target: deployers.CoverMount})
	}
	return spec, err
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func commandLine(c *corev1.Container, image *images.Image, env *variables) []string {
	command, args := env.expandAll(c.Command), env.expandAll(c.Args)
	if len(command) == 0 {
		if command = image.Config.Entrypoint; len(args) == 0 {
			args = image.Config.Cmd
		}
	}
	return slices.Concat(command, args)
}

func (p *pod) user(container string, own *corev1.SecurityContext, image *images.Image) (images.User, error) {
	shared := p.security()
	who, uid := image.Config.User, cmp.Or(own.RunAsUser, shared.RunAsUser)
	if uid != nil {
		who = strconv.FormatInt(*uid, 10)
	}
	if isTrue(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)) {
		name, _, _ := strings.Cut(who, ":")
		where := fmt.Sprintf("(pod: \"%s_%s(%s)\", container: %s)", p.object.Name, p.object.Namespace, p.object.UID, container)
		switch number, err := strconv.Atoi(cmp.Or(name, "0")); {
		case err != nil:
			return images.User{}, fmt.Errorf(
				"container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root %s", name, where)
		case number == 0 && uid != nil:
			return images.User{}, fmt.Errorf("container's runAsUser breaks non-root policy %s", where)
		case number == 0:
			return images.User{}, fmt.Errorf("container has runAsNonRoot and image will run as root %s", where)
		}
	}
	user, err := image.User(who)
	if gid := cmp.Or(own.RunAsGroup, shared.RunAsGroup); gid != nil {
		user.GID = int(*gid)
	}
	if ptr.Deref(shared.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict {
		user.Groups = nil
	}
	for _, gid := range shared.SupplementalGroups {
		user.Groups = append(user.Groups, int(gid))
	}
	if shared.FSGroup != nil {
		user.Groups = append(user.Groups, int(*shared.FSGroup))
	}
	return user, err
}

// volumeGroup is the pod's fsGroup, or the host's last group in place of one that it lacks. It is nil where there is one user.
func (p *pod) volumeGroup() *int {
	if group := p.security().FSGroup; group != nil && p.machine.IDs > 1 {
		return new(min(int(*group), p.machine.IDs-1))
	}
	return nil
}

// volumeClass matters where there is one user. It is that of the container with the most rights. An fsGroup lets all of them read.
func (p *pod) volumeClass() volumes.Class {
	if p.machine.IDs > 1 || p.security().FSGroup != nil {
		return volumes.Owner
	}
	class := volumes.Others
	for _, c := range slices.Concat(p.object.Spec.InitContainers, p.object.Spec.Containers) {
		image := p.image(c.Image)
		if image == nil {
			continue
		}
		switch user, _ := p.user(c.Name, cmp.Or(c.SecurityContext, &corev1.SecurityContext{}), image); {
		case user.UID == 0:
			return volumes.Owner
		case user.GID == 0 || slices.Contains(user.Groups, 0):
			class = volumes.Group
		}
	}
	return class
}

// capabilities starts from those that containerd gives.
func capabilities(security *corev1.SecurityContext) []string {
	if isTrue(security.Privileged) {
		return []string{"ALL"}
	}
	kept := strings.Fields(
		"CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE")
	changes := cmp.Or(security.Capabilities, &corev1.Capabilities{})
	for _, dropped := range changes.Drop {
		kept = slices.DeleteFunc(kept, func(name string) bool {
			return strings.EqualFold(string(dropped), name) || strings.EqualFold(string(dropped), "ALL")
		})
	}
	for _, added := range changes.Add {
		kept = append(kept, strings.ToUpper(string(added)))
	}
	return kept
}

func (p *pod) mounts(c *corev1.Container, env *variables, readOnlyRoot bool) ([]sandbox.Mount, error) {
	var mounts []sandbox.Mount
	for _, m := range c.VolumeMounts {
		subPath := cmp.Or(m.SubPath, env.expand(m.SubPathExpr))
		if subPath != "" && !filepath.IsLocal(subPath) {
			return nil, fmt.Errorf("failed to prepare subPath for volumeMount %q of container %q: %q leads out of the volume",
				m.Name, c.Name, subPath)
		}
		source, writable := p.volumes.Source(m.Name)
		mounts = append(mounts, sandbox.Mount{
			Source: source, SubPath: subPath, Target: path.Join("/", m.MountPath), ReadOnly: m.ReadOnly || !writable,
		})
	}
	messagePath := path.Join("/", cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault))
	for _, usual := range []sandbox.Mount{
		{Source: path.Join(etcDir, "hosts"), Target: "/etc/hosts"},
		{Source: path.Join(etcDir, "hostname"), Target: "/etc/hostname", ReadOnly: readOnlyRoot},
		{Source: path.Join(etcDir, "resolv.conf"), Target: "/etc/resolv.conf", ReadOnly: readOnlyRoot},
		{Source: sharedDir, Target: "/dev/shm"},
		{Source: path.Join(messagesDir, c.Name), Target: messagePath},
	} {
		if !slices.ContainsFunc(mounts, func(m sandbox.Mount) bool { return m.Target == usual.Target }) {
			mounts = append(mounts, usual)
		}
	}
	return mounts, nil
}
