#!/bin/sh
echo "$CLUSTER_NAME" >"$1/kubelet.log"
