# Sourced. Podman settings that share nothing with the machine's own engine.
# shellcheck shell=bash

# use_engine DIR points Podman and kind at the settings in DIR.
use_engine() {
  export CONTAINERS_CONF=$1/containers.conf CONTAINERS_STORAGE_CONF=$1/storage.conf KIND_EXPERIMENTAL_PROVIDER=podman
}

# configure_engine DIR STORAGE [READ_ONLY_IMAGES...] writes the settings, and uses them.
# They assume a private /run.
configure_engine() {
  local dir=$1 storage=$2 store images=
  for store in "${@:3}"; do images+="\"$store\", "; done
  mkdir -p "$dir/networks"
  # A booting node looks this name up, and would wait five seconds for a resolver that no packet reaches.
  printf '%s\n' '127.0.0.1 localhost host.docker.internal' '::1 localhost' >"$dir/hosts"
  cat >"$dir/containers.conf" <<CONF
[containers]
base_hosts_file = "$dir/hosts"
log_driver = "k8s-file"
# Podman's defaults are above what a process without CAP_SYS_RESOURCE may ask for.
default_ulimits = ["nofile=20000:20000", "nproc=20000:20000"]
pids_limit = 0

[network]
network_backend = "netavark"
network_config_dir = "$dir/networks"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
runtime = "runc"
CONF
  cat >"$dir/storage.conf" <<CONF
[storage]
driver = "overlay"
graphroot = "$storage"
runroot = "/run/containers/storage"

[storage.options]
additionalimagestores = [$images]
CONF
  use_engine "$dir"
}
