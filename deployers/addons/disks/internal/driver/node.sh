# What the driver does inside a node: node.sh VERB ARGUMENT...
#
# Loop devices belong to the kernel, which the host and every node share. Ours
# are only ever made by "mount -o loop", which has the kernel release the device
# with its last mount. So none can outlive the node's container, however that
# ends, and no device is ever detached by its number.
# shellcheck shell=sh
set -eu

# mount_image IMAGE DIR TYPE OPTIONS formats IMAGE if it is blank, and mounts it.
mount_image() {
	found=$(blkid -p -o value -s TYPE "$1") || [ $? = 2 ]
	[ -n "$found" ] || "mkfs.$3" -q "$1"
	mkdir -p "$2"
	for _ in 1 2 3 4 5; do
		# A container's /dev lacks the devices made since it started, and another
		# node may take the free one first.
		losetup --find >/dev/null 2>&1 || true
		for device in /sys/block/loop*; do
			# shellcheck disable=SC2046 # major and minor are two arguments
			[ -e "/dev/${device##*/}" ] || [ ! -e "$device/dev" ] ||
				mknod -m 600 "/dev/${device##*/}" b $(tr : ' ' <"$device/dev")
		done
		mount -t "$3" -o "loop${4:+,$4}" "$1" "$2" && return
	done
	return 1
}

# stage IMAGE DIR TYPE OPTIONS
stage() {
	mountpoint -q "$2" || mount_image "$@"
}

# publish STAGED TARGET ro|rw
publish() {
	mountpoint -q "$1" || { echo "nothing is mounted at $1" >&2; return 1; }
	mkdir -p "$2"
	mountpoint -q "$2" || mount -o "bind,$3" "$1" "$2"
}

# unstage DIR
unstage() {
	! mountpoint -q "$1" || umount "$1"
}

# unpublish TARGET
unpublish() {
	unstage "$1"
	[ ! -d "$1" ] || rmdir "$1"
}

# probe SHARED fails if disks in the directory SHARED cannot work.
probe() {
	perl -MIO::Socket::UNIX -MIO::Select -e 1
	trap 'rm -f "$image"' EXIT
	image=$1/probe.img
	truncate -s 16M "$image"
	mount_image "$image" /run/kubetest-probe ext4 ''
	umount /run/kubetest-probe
}

# release SHARED ends the containers that use a disk in SHARED, and unmounts it.
release() {
	devices=$(findmnt -rn -o SOURCE | sed -n 's|^/dev/\(loop[0-9]*\).*|\1|p' | sort -u)
	for device in $devices; do
		case $(cat "/sys/block/$device/loop/backing_file") in
		"$1"/*) ;;
		*) continue ;;
		esac
		systemctl stop kubelet
		for mounts in $(grep -ls " /dev/$device " /proc/[0-9]*/mountinfo); do
			pid=$(echo "$mounts" | cut -d/ -f3)
			! grep -qs kubepods "/proc/$pid/cgroup" || kill -KILL "$pid" || true
		done
		umount --all-targets --lazy "/dev/$device"
	done
}

# A call that the kubelet gave up on may still be running.
exec 9>/run/kubetest-disks.lock
flock 9
"$@"
