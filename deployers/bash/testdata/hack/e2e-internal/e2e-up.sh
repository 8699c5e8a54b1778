#!/bin/sh
echo up >"$CLOUD/$CLUSTER_NAME"
