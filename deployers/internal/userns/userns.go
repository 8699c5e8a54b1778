// Package userns starts roles of this binary in Linux user namespaces, which give them privileges over nothing but what they make.
package userns

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// Range maps Size IDs of a namespace, from Inside up, to those of its parent.
type Range struct{ Inside, Outside, Size int }

// Mapping says which users and groups a namespace has.
type Mapping struct {
	Users, Groups []Range
	// helped says that only newuidmap and newgidmap may write it.
	helped bool
}

// Single has one user and one group, which are this process's. Anybody may ask for that.
func Single(uid, gid int) Mapping {
	return Mapping{Users: []Range{{uid, os.Geteuid(), 1}}, Groups: []Range{{gid, os.Getegid(), 1}}}
}

// Same shows this process under its own IDs. Root keeps all others too, and so its right to their files.
func Same() Mapping {
	if m := ownIDs(os.DirFS("/")); os.Geteuid() == 0 && m.IDs() > 1 {
		return m
	}
	return Single(os.Geteuid(), os.Getegid())
}

// IDs is how many users and groups there are, counted from 0 up.
func (m Mapping) IDs() int {
	count := func(ranges []Range) (next int) {
		for _, r := range ranges {
			if r.Inside == next {
				next += r.Size
			}
		}
		return next
	}
	return min(count(m.Users), count(m.Groups))
}

// ownIDs maps to itself each ID of the namespace that this process is in.
func ownIDs(root fs.FS) Mapping {
	read := func(name string) (ranges []Range) {
		text, _ := fs.ReadFile(root, "proc/self/"+name)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) == 3 {
				first, _ := strconv.Atoi(fields[0])
				size, _ := strconv.Atoi(fields[2])
				ranges = append(ranges, Range{first, first, size})
			}
		}
		return ranges
	}
	return Mapping{Users: read("uid_map"), Groups: read("gid_map")}
}

// subordinate makes a user root, and adds the IDs that /etc/subuid and /etc/subgid grant under its name or number.
func subordinate(root fs.FS, name string, uid, gid int) Mapping {
	read := func(file string, own int) []Range {
		ranges, next := []Range{{0, own, 1}}, 1
		text, _ := fs.ReadFile(root, file)
		for line := range strings.Lines(string(text)) {
			fields := strings.Split(strings.TrimSpace(line), ":")
			if len(fields) != 3 || fields[0] != name && fields[0] != strconv.Itoa(uid) {
				continue
			}
			first, err := strconv.Atoi(fields[1])
			if size, _ := strconv.Atoi(fields[2]); err == nil && size > 0 {
				ranges = append(ranges, Range{next, first, size})
				next += size
			}
		}
		return ranges
	}
	return Mapping{Users: read("etc/subuid", uid), Groups: read("etc/subgid", gid), helped: true}
}
