#!/bin/bash
# Usage: load.sh ALIAS NAME... <ARCHIVE
# Imports the images called NAME, and gives the first of them the name ALIAS too, unless that is empty.
# Until a pod needs an image it stays packed, as those that came with the node do.
set -euo pipefail
alias=$1 && shift
ctr() { command ctr --connect-timeout 2m --namespace k8s.io "$@"; }

unnamed=()
(($#)) || unnamed=(--digests)
ctr images import --all-platforms --no-unpack "${unnamed[@]}" -
[[ -z $alias ]] || ctr images tag --force "$1" "$alias"

mkdir -p /var/lib/kubetest
printf '%s\n' "$@" "$alias" >>/var/lib/kubetest/loaded
