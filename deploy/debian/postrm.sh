#!/bin/sh
# A purge also removes the history and the service's links. The account stays, as is Debian's way.
set -e
if [ "$1" = purge ]; then
    units=/etc/systemd/system
    rm -rf /var/lib/pyspybpf
    rm -f $units/multi-user.target.wants/pyspybpf.service
    [ ! -L $units/pyspybpf.service.d/sys-admin.conf ] || rm $units/pyspybpf.service.d/sys-admin.conf
    rmdir $units/pyspybpf.service.d 2>/dev/null || true
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
