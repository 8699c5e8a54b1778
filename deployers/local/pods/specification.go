package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
			Args: commandLine(c, image, env), Env: env.over(image.Config.Env, p.hostname(), user.Home),
			Dir: path.Join("/", cmp.Or(c.WorkingDir, image.Config.WorkingDir)),
			UID: user.UID, GID: user.GID, Terminal: c.TTY,
		},
		Root: image.Root, Modes: image.Modes(user), ReadOnlyRoot: isTrue(security.ReadOnlyRootFilesystem),
		Capabilities:    capabilities(security),
		NoNewPrivileges: security.AllowPrivilegeEscalation != nil && !*security.AllowPrivilegeEscalation,
	}
	if len(spec.Args) == 0 {
		return spec, errors.New("no command specified")
	}
	if err := p.volumes.Fill(ctx, c.VolumeMounts); err != nil { // its image, or it, may be newer than the sandbox
		return spec, err
	}
	spec.Mounts, err = p.mounts(c, env, spec.ReadOnlyRoot)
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
	shared := cmp.Or(p.object.Spec.SecurityContext, &corev1.PodSecurityContext{})
	who, uid := image.Config.User, cmp.Or(own.RunAsUser, shared.RunAsUser)
	if uid != nil {
		who = strconv.FormatInt(*uid, 10)
	}
	if isTrue(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)) {
		name, _, _ := strings.Cut(who, ":")
		where := fmt.Sprintf("(pod: \"%s_%s(%s)\", container: %s)", p.object.Name, p.object.Namespace, p.object.UID, container)
		switch number, err := strconv.Atoi(cmp.Or(name, "0")); {
		case err != nil:
			return images.User{}, fmt.Errorf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root %s", name, where)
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
	for _, gid := range shared.SupplementalGroups {
		user.Groups = append(user.Groups, int(gid))
	}
	if shared.FSGroup != nil {
		user.Groups = append(user.Groups, int(*shared.FSGroup))
	}
	return user, err
}

// volumeClass is that of the container with the most rights. An fsGroup lets all of them read.
func (p *pod) volumeClass() volumes.Class {
	if shared := p.object.Spec.SecurityContext; shared != nil && shared.FSGroup != nil {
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
	kept := strings.Fields("CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE")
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
		if subPath != "" {
			if err := volumes.MakeSubPath(p.path(volumesDir, m.Name), subPath); err != nil {
				return nil, fmt.Errorf("failed to prepare subPath for volumeMount %q of container %q: %w", m.Name, c.Name, err)
			}
		}
		writable := slices.ContainsFunc(p.object.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name && v.EmptyDir != nil })
		mounts = append(mounts, sandbox.Mount{
			Source: path.Join(volumesDir, m.Name, subPath), Target: path.Join("/", m.MountPath), ReadOnly: m.ReadOnly || !writable,
		})
	}
	for _, usual := range []sandbox.Mount{
		{Source: path.Join(etcDir, "hosts"), Target: "/etc/hosts"},
		{Source: path.Join(etcDir, "hostname"), Target: "/etc/hostname", ReadOnly: readOnlyRoot},
		{Source: path.Join(etcDir, "resolv.conf"), Target: "/etc/resolv.conf", ReadOnly: readOnlyRoot},
		{Source: sharedDir, Target: "/dev/shm"},
		{Source: path.Join(messagesDir, c.Name), Target: path.Join("/", cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault))},
	} {
		if !slices.ContainsFunc(mounts, func(m sandbox.Mount) bool { return m.Target == usual.Target }) {
			mounts = append(mounts, usual)
		}
	}
	return mounts, nil
}
