#!/bin/sh
# Stops the service before its program is removed.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop pyspybpf.service || true
fi
