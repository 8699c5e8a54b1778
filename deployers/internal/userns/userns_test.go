package userns

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestSubordinateIDs(t *testing.T) {
	root := fstest.MapFS{
		"etc/subuid": {Data: []byte("other:1:5\nme:100000:65536\r\n# a comment\n1000:300000:10\nme:x:y\n")},
		"etc/subgid": {Data: []byte("me:200000:65536")},
	}
	m := subordinate(root, "me", 1000, 50)
	if want := []Range{{0, 1000, 1}, {1, 100000, 65536}, {65537, 300000, 10}}; !slices.Equal(m.Users, want) || m.IDs() != 65537 {
		t.Errorf("got %+v, with %d IDs", m, m.IDs())
	}
	if m := subordinate(root, "stranger", 7, 7); m.IDs() != 1 {
		t.Errorf("a stranger got %+v", m)
	}
}

func TestRootInAContainerKeepsItsRanges(t *testing.T) {
	ranges := &fstest.MapFile{Data: []byte("         0       1000          1\n         1     100000      65536\n")}
	m := ownIDs(fstest.MapFS{"proc/self/uid_map": ranges, "proc/self/gid_map": ranges})
	if want := []Range{{0, 0, 1}, {1, 1, 65536}}; !slices.Equal(m.Groups, want) {
		t.Errorf("got %+v", m)
	}
}

func TestTheRemedyNamesWhatForbidsNamespaces(t *testing.T) {
	allowed := fstest.MapFS{"kernel/apparmor_restrict_unprivileged_userns": {Data: []byte("0\n")}}
	forbidden := fstest.MapFS{"kernel/apparmor_restrict_unprivileged_userns": {Data: []byte("1\n")}}
	none := fstest.MapFS{"user/max_user_namespaces": {Data: []byte("0\n")}}
	for want, got := range map[string]string{
		"sysctl -w kernel.apparmor_restrict_unprivileged_userns=0": Remedy(syscall.EPERM, forbidden),
		"sysctl -w user.max_user_namespaces=15000":                 Remedy(syscall.ENOSPC, none),
		"--privileged": Remedy(syscall.EPERM, allowed),
		"run on Linux": Remedy(errors.ErrUnsupported, allowed),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}
