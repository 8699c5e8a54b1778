#!/bin/bash
# Usage: cover.sh DIRECTORY MOUNT
# Gives every new container a directory of the node at MOUNT, through the specification that containerd starts each from.
set -euo pipefail
config=/etc/containerd/config.toml ours=/etc/containerd/kubetest-base.json
[[ -e $ours.active ]] && exit

base=$(sed -nE 's/^ *base_runtime_spec *= *.([^"]+).*/\1/p' $config | head -n 1)
if [[ -n $base ]]; then cat "$base"; else ctr oci spec | jq 'del(.process.rlimits)'; fi |
  jq --arg from "$1" --arg to "$2" '.mounts |= map(select(.destination != $to)) +
    [{destination: $to, source: $from, type: "bind", options: ["bind", "rw", "nosuid", "nodev", "noexec"]}]' >$ours.new
mv $ours.new $ours

awk -v setting="base_runtime_spec = \"$ours\"" '
  $1 ~ /^\[/ { inside = $1 ~ /\.containerd\.runtimes\.runc\]$/; print; if (inside) print setting; next }
  !(inside && $1 == "base_runtime_spec") { print }' $config >$config.new
mv $config.new $config
systemctl restart containerd
touch $ours.active
