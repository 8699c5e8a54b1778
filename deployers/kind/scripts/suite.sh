#!/bin/bash
# Usage: suite.sh COMMAND...
# Runs the node suite, and interrupts it when stdin ends. Nothing that it starts outlives it.
set -euo pipefail
cd /var/lib/kubetest/suite

stop() {
  systemctl kill --signal=KILL node-suite.scope || true
  systemctl stop node-suite.scope 'kubelet-*.service' || true
  systemctl reset-failed
} >/dev/null 2>&1
stop
trap stop EXIT
rm -rf logs report.json && mkdir logs

# What kind's own kubelet unit does before it starts.
systemctl start kubelet.slice
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  /kind/bin/create-kubelet-cgroup-v2.sh >/dev/null
else
  for hierarchy in $(findmnt --types cgroup --options rw --raw --noheadings --output TARGET | grep -x '/sys/fs/cgroup/[^/]*'); do
    mkdir -p "$hierarchy"/kubelet{,.slice}
  done
fi

systemd-run --quiet --scope --unit=node-suite -- "$@" </dev/null 2>&1 &
suite=$!
# Ginkgo's command relies on a terminal to interrupt its processes too.
{
  cat >/dev/null
  [[ ${1##*/} != ginkgo ]] || pkill -INT --parent $suite
  kill -INT $suite
} <&0 >/dev/null 2>&1 &
listener=$!
status=0
wait $suite || status=$?
kill $listener 2>/dev/null || true
exit $status
