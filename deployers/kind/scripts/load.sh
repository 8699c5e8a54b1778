#!/bin/bash
# Usage: load.sh import KEY ALIAS NAME... <ARCHIVE
#   Imports the images called NAME, and gives the first of them the name ALIAS too, unless that is empty.
#   Until a pod needs an image it stays packed, as those that came with the node do. KEY stands for the archive's content.
# Usage: load.sh find KEY
#   Prints nothing unless each name of that archive still leads to its image.
# Both print the line "loaded", and then a line "NAME ID" for each image.
# Usage: load.sh id DIGEST
#   Prints the ID of the image with this manifest, or nothing.
set -euo pipefail
state=/var/lib/kubetest
ctr() { command ctr --connect-timeout 2m --namespace k8s.io "$@"; }
manifest_of() { ctr images list "name==\"$1\"" | awk 'NR == 2 { print $3 }'; }

# id_of descends through an index to the manifest for this node.
id_of() {
  local document child
  document=$(ctr content get "$1" 2>/dev/null) || return 0
  jq -r '.config.digest // empty' <<<"$document" | grep . && return
  for child in $(jq -r --arg arch "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" \
    '.manifests[]? | select((.platform.architecture // $arch) == $arch) | .digest' <<<"$document"); do
    id_of "$child" | grep . && return
  done
  return 0
}

case $1 in
id)
  ctr version >/dev/null
  id_of "$2"
  exit
  ;;
import)
  known=$state/archives/$2 alias=$3
  shift 3
  unnamed=()
  (($#)) || unnamed=(--digests)
  ctr images import --all-platforms --no-unpack "${unnamed[@]}" - >&2
  [[ -z $alias ]] || ctr images tag --force "$1" "$alias" >&2
  mkdir -p $state/archives
  printf '%s\n' "$@" "$alias" >>$state/loaded
  for name in "$@" ${alias:+"$alias"}; do
    manifest=$(manifest_of "$name")
    echo "$name $(id_of "$manifest") $manifest"
  done >"$known.new"
  mv "$known.new" "$known"
  ;;
find)
  known=$state/archives/$2
  [[ -e $known ]] || exit 0
  while read -r name _ manifest; do
    [[ $(manifest_of "$name") == "$manifest" ]] || exit 0
  done <"$known"
  ;;
esac
echo loaded
cut -d ' ' -f 1,2 "$known"
