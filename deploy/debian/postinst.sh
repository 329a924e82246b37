#!/bin/sh
# Makes the service's account. The service is not enabled: many want only the command.
set -e
[ "$1" = configure ] || exit 0

systemd-sysusers pyspybpf.conf

# Only at the first installation, so that an administrator's removal of the link lasts.
paranoid=$(cat /proc/sys/kernel/perf_event_paranoid 2>/dev/null || echo 0)
link=/etc/systemd/system/pyspybpf.service.d/sys-admin.conf
if [ -z "$2" ] && [ "$paranoid" -ge 3 ] && [ ! -e "$link" ]; then
    mkdir -p "${link%/*}"
    ln -sf /usr/share/pyspybpf/sys-admin.conf "$link"
    echo "kernel.perf_event_paranoid is $paranoid, so $link gives pyspybpf.service CAP_SYS_ADMIN."
fi

if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    [ -z "$2" ] || deb-systemd-invoke try-restart pyspybpf.service || true
fi
