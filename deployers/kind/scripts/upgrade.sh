#!/bin/bash
# Usage: upgrade.sh STEP DIR VERSION
# Does one step of a node's upgrade, with the files that stage.sh put into DIR.
set -euo pipefail
step=$1 dir=$2 version=$3

# kubeadm does not remember where its patches are. Those of kubetest matter only to a new cluster.
patches=$(sed -n '/^patches:/,/^[^ ]/s/^  directory: //p' /kind/kubeadm.conf | grep -vx "${dir%/*}" | head -n 1) || true
# A container fails the system checks, the images are already here, and a busy machine is too slow for the trial Job.
flags=('--ignore-preflight-errors=SystemVerification,ImagePull,CreateJob' ${patches:+"--patches=$patches"})

case $step in
  files)
    ctr --namespace k8s.io images import --no-unpack "$dir/images.tar"
    install "$dir/kubeadm" /usr/bin
    ;;
  first-control-plane)
    kubeadm upgrade apply "$version" --yes --allow-experimental-upgrades "${flags[@]}"
    ;;
  node)
    kubeadm upgrade node "${flags[@]}"
    ;;
  kubelet)
    install "$dir"/{kubelet,kubectl} /usr/bin
    echo -n "$version" >/kind/version
    systemctl restart kubelet
    ;;
esac
