#!/bin/sh
# A cluster is a file in $CLOUD, named by --cluster-name or else by the run's id. So is a lease, whose name only
# this process knows. Each phase notes its start in $CALLS, runs the snippet in ON_UP or ON_DOWN, and notes its end.
note() { echo "$1" >>"$CALLS"; }
hang() { note hanging; while :; do sleep 1; done; }

build='' up='' down='' tester='' cluster='' lease='' cases='' status=0
for arg; do
  case $arg in
  --build) build=1 ;;
  --up) up=1 ;;
  --down) down=1 ;;
  --test=*) tester=kubetest2-tester-${arg#*=} ;;
  --artifacts=*) artifacts=${arg#*=} ;;
  --rundir=*) rundir=${arg#*=} ;;
  --run-id=*) id=${arg#*=} ;;
  --cluster-name=*) cluster=${arg#*=} ;;
  --unknown) printf 'Error: unknown flag: --unknown\n\nUsage:\n  kubetest2 standin [Flags]\n' >&2 && exit 1 ;;
  esac
done
cluster=$CLOUD/${cluster:-$id}
[ -z "$tester" ] || "$tester" --help || exit 1
mkdir -p "$artifacts" "$rundir/$id"
echo '{"kubetest-version": "", "deployer-version": "standin"}' >"$artifacts/metadata.json"
: >"$artifacts/junit_runner.xml"

Build() { note build && (eval "$ON_BUILD"); }
Up() {
  lease=$CLOUD/lease-$$
  note up && : >"$lease" && : >"$cluster" && (eval "$ON_UP") && note up-end
}
Test() {
  PATH=$rundir/$id:$PATH ARTIFACTS=$artifacts KUBETEST2_RUN_DIR=$rundir/$id KUBETEST2_RUN_ID=$id \
    KUBECONFIG=$HOME/.kube/config STANDIN_CLUSTER=$cluster "$tester" &
  wait $!
}
Down() {
  note down && echo 'a log' >"$artifacts/node.log" && (eval "$ON_DOWN") && rm -f "$cluster" "${lease:-$cluster}" && note down-end
}
step() {
  if "$1"; then
    cases="$cases<testcase name=\"$1\"/>"
  else
    cases="$cases<testcase name=\"$1\"><failure>$1 went wrong</failure></testcase>" status=1
    return 1
  fi
}

trap '[ -z "$down" ] || Down; exit 0' INT TERM HUP
if [ -z "$build" ] || step Build; then
  { [ -z "$up" ] || step Up; } && { [ -z "$tester" ] || step Test; }
  [ -z "$down" ] || step Down
fi
echo "<testsuite name=\"kubetest2\">$cases</testsuite>" >"$artifacts/junit_runner.xml"
exit $status
