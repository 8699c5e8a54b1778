#!/bin/bash
# Usage: stage.sh DIR VERSION
# Runs in a node image that has not booted, and copies into DIR its programs and the images that kubeadm needs.
set -euo pipefail
dir=$1 version=$2
has=$(kubeadm version --output short)
if [[ $has != "$version" ]]; then
  echo "the image holds Kubernetes $has, not $version" >&2
  exit 1
fi
cp /usr/bin/{kubeadm,kubelet,kubectl} "$dir"

printf '%s\n' 'version = 2' 'disabled_plugins = ["io.containerd.grpc.v1.cri"]' >/tmp/containerd.toml
containerd --config /tmp/containerd.toml --log-level error &
until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.1 || exit; done
ctr() { command ctr --connect-timeout 2m --namespace k8s.io "$@"; }
mapfile -t images < <(ctr images list --quiet | grep -xFf <(kubeadm config images list --kubernetes-version "$version"))
ctr images export "$dir/images.tar" "${images[@]}"
