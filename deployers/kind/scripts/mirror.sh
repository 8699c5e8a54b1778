#!/bin/bash
# Usage: mirror.sh REGISTRY...
# Makes containerd ask the node itself about a tag before it asks one of these registries.
# The node answers for the images that were loaded, so pulling one finds what is already there.
#
# Usage: mirror.sh --cache ADDRESS prefer|only
# Makes containerd ask a cache about every registry that has no settings of its own.
set -euo pipefail
address=127.0.0.1:10999 config=/etc/containerd/config.toml

install_server() {
  cat >/kind/kubetest-mirror <<'SERVER'
#!/bin/bash
# Answers one request: HEAD /v2/REPOSITORY/manifests/TAG?ns=REGISTRY
read -r method target _
while read -r header && [[ $header != $'\r' ]]; do :; done
ctr() { command ctr --namespace k8s.io "$@"; }
if [[ $method == HEAD && $target =~ ^/v2/(.+)/manifests/(.+)\?ns=(.+)$ ]]; then
  name=${BASH_REMATCH[3]/\%3A/:}/${BASH_REMATCH[1]}:${BASH_REMATCH[2]}
  if grep -qxF "$name" /var/lib/kubetest/loaded && read -r _ type digest _ < <(ctr images list "name==\"$name\"" | tail -n +2); then
    printf '%s\r\n' 'HTTP/1.0 200 OK' "Content-Type: $type" "Docker-Content-Digest: $digest" \
      "Content-Length: $(ctr content get "$digest" | wc -c)" ''
    exit
  fi
fi
printf '%s\r\n' 'HTTP/1.0 404 Not Found' ''
SERVER
  chmod +x /kind/kubetest-mirror
  printf '%s\n' '[Unit]' CollectMode=inactive-or-failed '[Service]' ExecStart=/kind/kubetest-mirror \
    StandardInput=socket StandardError=journal >/etc/systemd/system/kubetest-mirror@.service
  printf '%s\n' '[Socket]' "ListenStream=$address" Accept=yes MaxConnections=1024 TriggerLimitIntervalSec=0 \
    '[Install]' WantedBy=sockets.target >/etc/systemd/system/kubetest-mirror.socket
  systemctl enable --quiet --now kubetest-mirror.socket
}

# set_config_path DIR tells containerd where the registries' settings are.
set_config_path() {
  local table='[plugins."io.containerd.grpc.v1.cri".registry]'
  grep -qE '^version *= *2' $config || table='[plugins."io.containerd.cri.v1.images".registry]'
  if grep -qF registry.mirrors $config; then
    echo 'containerdConfigPatches sets the deprecated registry.mirrors, which rules out loaded images and a mirror:' \
      'use config_path, as https://kind.sigs.k8s.io/docs/user/local-registry/ shows' >&2
    exit 1
  fi
  grep -qF "$table" $config || printf '\n%s\n' "$table" >>$config
  awk -v table="$table" -v dir="$1" '$1 != "config_path" { print } $1 == table { print "config_path = \"" dir "\"" }' $config >$config.new
  mv $config.new $config
  systemctl restart containerd
}

# A node that is still booting cannot be given units yet.
systemctl is-system-running --wait >/dev/null 2>&1 || until systemctl is-active --quiet containerd; do sleep 0.2; done
if [[ $1 != --cache ]]; then
  systemctl is-active --quiet kubetest-mirror.socket || install_server
elif [[ $3 == prefer ]] && grep -qF registry.mirrors $config; then
  exit 0
fi

configured=$(sed -nE 's/^ *config_path *= *.([^:"]+).*/\1/p' $config)
dir=${configured:-/etc/containerd/certs.d}
if [[ $(findmnt --raw --noheadings --output TARGET) == *$'\n'$dir* ]]; then
  [[ $1 != --cache || $3 == only ]] || exit 0 # a copy would miss what the user adds later
  # These are the user's own files, mounted into the node, so a copy is changed.
  cp -rLT "$dir" /etc/containerd/kubetest.d
  dir=/etc/containerd/kubetest.d
fi
[[ $dir == "$configured" ]] || set_config_path "$dir"

if [[ $1 == --cache ]]; then
  mkdir -p "$dir/_default"
  if [[ $3 == only ]]; then
    printf 'server = "http://%s"\n[host]\n' "$2" >"$dir/_default/hosts.toml"
  elif [[ ! -e $dir/_default/hosts.toml ]]; then
    printf '[host."http://%s"]\n' "$2" >"$dir/_default/hosts.toml"
  fi
  if [[ $(containerd --version) =~ \ v?1\.6\. ]]; then # which knows no _default
    for registry in docker.io registry.k8s.io ghcr.io quay.io gcr.io public.ecr.aws mcr.microsoft.com; do
      [[ -e $dir/$registry ]] || cp -r "$dir/_default" "$dir/$registry"
    done
  fi
  exit 0
fi

for registry; do
  hosts=$dir/$registry/hosts.toml
  mkdir -p "${hosts%/*}"
  [[ -e $hosts ]] || cp "$dir/_default/hosts.toml" "$hosts" 2>/dev/null || touch "$hosts"
  grep -qF $address "$hosts" && continue
  # Hosts are asked in the order of their tables.
  awk -v ours="[host.\"http://$address\"]" '!done && $1 ~ /^\[/ { print ours; done = 1 } { print } END { if (!done) print ours }' "$hosts" >"$hosts.new"
  mv "$hosts.new" "$hosts"
done
