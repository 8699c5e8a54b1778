package userns

import (
	"errors"
	"io/fs"
	"strings"
)

// Remedy says what to do when namespaces failed with err. It names the setting of /proc/sys that forbids them, if one does.
func Remedy(err error, settings fs.FS) string {
	if errors.Is(err, errors.ErrUnsupported) {
		return "run on Linux"
	}
	for _, setting := range []struct{ name, forbidding, allowing string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"user.max_net_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	} {
		value, _ := fs.ReadFile(settings, strings.ReplaceAll(setting.name, ".", "/"))
		if strings.TrimSpace(string(value)) == setting.forbidding {
			return "allow them with: sudo sysctl -w " + setting.name + "=" + setting.allowing
		}
	}
	return "use Linux 5.12 or later with overlayfs and veth and, inside a container, start that with --privileged"
}
