# Sourced. A container engine that shares nothing with the machine's own. It assumes a private /run.
# shellcheck shell=bash

# configure_engine DIR ENGINE STORAGE [IMAGES] writes settings into DIR. IMAGES is a storage to start from, which stays as it is.
configure_engine() {
  mkdir -p "$1"
  echo "$2" >"$1/engine"
  case $2 in
    podman) configure_podman "$1" "$3" "${4:-}" ;;
    docker) configure_docker "$1" "$3" "${4:-}" false ;;
    docker-containerd) configure_docker "$1" "$3" "${4:-}" true ;;
  esac
}

# use_engine DIR points the engine's client, kind and kubetest at the settings in DIR.
use_engine() {
  unset DOCKER_CONTEXT DOCKER_TLS_VERIFY BUILDX_BUILDER CONTAINER_HOST CONTAINER_CONNECTION CONTAINER_TOOL
  export DOCKER_HOST=unix:///run/docker.sock
  if [[ $(<"$1/engine") == podman ]]; then
    export KIND_EXPERIMENTAL_PROVIDER=podman CONTAINERS_CONF=$1/containers.conf CONTAINERS_STORAGE_CONF=$1/storage.conf
  else
    export KIND_EXPERIMENTAL_PROVIDER=docker DOCKER_CONFIG=$1/client PATH=$1/bin:$PATH
  fi
}

# start_engine DIR starts the daemon, if the engine in use has one, and returns when it answers.
start_engine() {
  [[ $KIND_EXPERIMENTAL_PROVIDER == docker ]] || return 0
  dockerd --config-file "$1/daemon.json" >"$1/daemon.log" 2>&1 &
  until docker version >/dev/null 2>&1; do
    kill -0 $! 2>/dev/null || { tail -n 20 "$1/daemon.log" >&2 && return 1; }
    sleep 0.1
  done
}

remove_containers() {
  case $KIND_EXPERIMENTAL_PROVIDER in
    podman) podman rm --all --force --time 0 ;;
    docker) docker ps --all --quiet | xargs -r docker rm --force ;;
  esac
}

configure_podman() {
  local dir=$1 storage=$2 images=$3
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
additionalimagestores = [${images:+\"$images\"}]
CONF
}

configure_docker() {
  local dir=$1 storage=$2 images=$3 containerd_store=$4 docker database
  docker=$(cached docker "") || return
  mkdir -p "$dir/client"
  ln -s "$docker/bin" "$dir"
  ln -s "$docker/cli-plugins" "$dir/client"
  if [[ -n $images ]]; then
    # Docker has no read-only store. Links do as well, since it changes nothing in place but its databases.
    cp -al "$images" "$storage"
    while read -r database; do
      cp --remove-destination "$images/$database" "$storage/$database"
    done < <(find "$images" -maxdepth 4 -name '*.db' -printf '%P\n')
  fi
  # The limits are for a process without CAP_SYS_RESOURCE. The resolver refuses at once, where another would be waited for.
  jq -n --arg storage "$storage" --argjson containerd "$containerd_store" '{
    "data-root": $storage,
    "features": {"containerd-snapshotter": $containerd},
    "exec-opts": ["native.cgroupdriver=cgroupfs"],
    "default-ulimits": {nofile: {Name: "nofile", Soft: 20000, Hard: 20000}, nproc: {Name: "nproc", Soft: 20000, Hard: 20000}},
    "dns": ["127.0.0.1"]
  }' >"$dir/daemon.json"
}
