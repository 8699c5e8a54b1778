#!/bin/sh
rm -f "$CLOUD/$CLUSTER_NAME"
