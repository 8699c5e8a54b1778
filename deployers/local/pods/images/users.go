package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// ownership is what an image says of a file. Until GiveOwners, all files belong to whoever runs the cluster.
type ownership struct {
	uid, gid int
	mode     fs.FileMode
}

// onDisk lets the owner read every file and empty every directory, so that the image can be removed.
func (o ownership) onDisk() fs.FileMode {
	if o.mode.IsDir() {
		return o.mode&(fs.ModePerm|fs.ModeSticky) | 0o700
	}
	return o.mode.Perm() | 0o400
}

// GiveOwners gives the files the owners and modes that the image says, if the host has several users. Root stands for those that it lacks.
func (i *Image) GiveOwners(ctx context.Context, host *sandbox.Host) error {
	i.owning.Lock()
	defer i.owning.Unlock()
	if i.owned || host.IDs == 1 {
		return nil
	}
	orRoot := func(id int) int {
		if id < 0 || id >= host.IDs {
			return 0
		}
		return id
	}
	owners := map[string]sandbox.Owner{}
	for name, file := range i.files {
		isLink := file.mode&fs.ModeSymlink != 0
		if file.uid != 0 || file.gid != 0 || !isLink && file.mode&^fs.ModeType != file.onDisk() {
			owners[name] = sandbox.Owner{UID: orRoot(file.uid), GID: orRoot(file.gid), Mode: file.mode}
		}
	}
	i.host = host
	err := host.Own(ctx, i.Root, owners)
	i.owned = err == nil
	return err
}

func (i *Image) remove() error {
	i.owning.Lock()
	defer i.owning.Unlock()
	if i.host != nil {
		return i.host.Remove(context.Background(), i.Root)
	}
	return os.RemoveAll(i.Root)
}

// User is who a container runs as.
type User struct {
	UID, GID int
	// Groups are further groups, whose rights to the image's files the user has too.
	Groups []int
	Home   string
}

// Modes returns the permissions that give a user who owns every file the rights that
// the image gives it. The right to write to a file stays, since a change of mode copies the file.
func (i *Image) Modes(user User) map[string]fs.FileMode {
	modes := map[string]fs.FileMode{}
	if user.UID == 0 {
		return modes
	}
	for name, file := range i.files {
		rights := file.mode << 6
		if file.uid == user.UID {
			rights = file.mode
		} else if file.gid == user.GID || slices.Contains(user.Groups, file.gid) {
			rights = file.mode << 3
		}
		mode := file.onDisk()&^0o700 | rights&0o700
		if differs := mode ^ file.onDisk(); file.mode.IsDir() && differs != 0 || file.mode.IsRegular() && differs&0o500 != 0 {
			modes[name] = mode
		}
	}
	return modes
}

// User looks up USER or USER:GROUP, each a name or a number, in the image's /etc/passwd and /etc/group.
func (i *Image) User(who string) (User, error) {
	userName, groupName, _ := strings.Cut(who, ":")
	user := User{Home: "/"}
	uid, entry, err := i.lookUp("/etc/passwd", cmp.Or(userName, "0"))
	if err != nil {
		return user, fmt.Errorf("find the user %s: %w", userName, err)
	}
	if user.UID = uid; len(entry) > 5 {
		user.GID, _ = strconv.Atoi(entry[3])
		user.Home, user.Groups = entry[5], i.groupsOf(entry[0])
	}
	if groupName == "" {
		return user, nil
	}
	if user.GID, _, err = i.lookUp("/etc/group", groupName); err != nil {
		return user, fmt.Errorf("find the group %s: %w", groupName, err)
	}
	return user, nil
}

// groupsOf returns the groups that list a user as a member.
func (i *Image) groupsOf(userName string) (groups []int) {
	data, _ := i.read("/etc/group")
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 4 || !slices.Contains(strings.Split(fields[3], ","), userName) {
			continue
		}
		if gid, err := strconv.Atoi(fields[2]); err == nil {
			groups = append(groups, gid)
		}
	}
	return groups
}

// lookUp returns the ID and the fields of an entry. A number needs no entry.
func (i *Image) lookUp(file, key string) (id int, fields []string, err error) {
	data, err := i.read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, nil, err
	}
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 2 && (fields[0] == key || fields[2] == key) {
			id, err := strconv.Atoi(fields[2])
			return id, fields, err
		}
	}
	if id, err = strconv.Atoi(key); err != nil {
		return 0, nil, fmt.Errorf("the image's %s has no such entry", file)
	}
	return id, nil, nil
}

func (i *Image) read(name string) ([]byte, error) {
	root, err := os.OpenRoot(i.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if name, err = (tree{root: root, files: i.files}).resolve(name); err != nil {
		return nil, err
	}
	return root.ReadFile("." + name)
}
