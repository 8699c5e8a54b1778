# Sourced. Keeps the output of each build step under a name made of its inputs.
# shellcheck shell=bash disable=SC2154 # the caller sets testbed

cache=${KUBETEST_TESTBED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kubetest-testbed}

# cached STEP KEY ARG... runs "steps/STEP OUT ARG..." unless its output is
# there, and prints OUT. KEY stands for every input but the step's own script.
cached() {
  local step=$1 key=$2 out
  out=$cache/$step-$({ cat "$testbed/steps/$step"; echo "$key"; } | sha256sum | cut -c1-12)
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $out/done ]] && exit
    echo "testbed: building $step (log: $out.log)" >&2
    rm -rf --one-file-system "$out" && mkdir "$out" || exit
    if ! "$testbed/steps/$step" "$out" "${@:3}" >"$out.log" 2>&1 9>&-; then
      tail -n 20 "$out.log" >&2
      echo "testbed: building $step failed" >&2
      exit 1
    fi
    touch "$out/done"
  ) 9>"$out.lock" && echo "$out"
}

# content_of PATH... prints a digest of the files at or under each PATH.
content_of() {
  find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0 cat | sha256sum
}
