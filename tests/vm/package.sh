#!/bin/sh
# In a guest: installs the Debian package PACKAGE under a real systemd, runs the service, upgrades
# and purges it. Any step that goes wrong ends the script.
set -eux
package=$1
grep -q pyspybpf.guest /proc/cmdline

# The guest's root is read-only. writable FOLDER stands in for /usr/FOLDER, with links to its files.
writable() {
    rm -f "/run/usr/$1"
    mkdir -p "/run/usr/$1"
    ln -s "/run/host-usr/$1"/* "/run/usr/$1"
    rm -f "/run/usr/$1"/pyspybpf*
}
mkdir /run/host-usr /run/etc
mount --bind /usr /run/host-usr
for folder in '' bin sbin lib lib/systemd; do
    writable "$folder"
done
# What a new Debian host would not have: this one's units, and a policy against starting services.
rm -f /run/usr/sbin/policy-rc.d
rm /run/usr/share /run/usr/lib/sysusers.d /run/usr/lib/systemd/system \
    /run/usr/lib/systemd/system-generators
mkdir -p /run/usr/share /run/usr/lib/systemd/system
ln -s /run/host-usr/share/perl* /run/host-usr/share/dpkg /run/usr/share
for target in default sysinit; do
    printf '[Unit]\nDefaultDependencies=no\n' >/run/usr/lib/systemd/system/$target.target
done
cp /usr/lib/systemd/system/systemd-journald.s* /run/usr/lib/systemd/system
cp -L /etc/ld.so.cache /etc/os-release /run/etc
echo root:x:0:0::/:/bin/sh >/run/etc/passwd
echo root:x:0: >/run/etc/group
mount --bind /run/usr /usr
mount --bind /run/etc /etc
mount -t tmpfs -o mode=755 tmpfs /var
mount -t tmpfs -o mode=755 tmpfs /home
mkdir -p /var/lib/dpkg/info /var/log /var/tmp
# Some package must own the common folders, or a purge would remove them.
printf '%s\n' 'Package: base-files' 'Status: install ok installed' 'Version: 1' \
    'Architecture: all' >/var/lib/dpkg/status
printf '%s\n' /. /etc /etc/passwd /usr /usr/bin /usr/lib /usr/share \
    >/var/lib/dpkg/info/base-files.list

# await COMMAND...
await() {
    for _ in $(seq 120); do
        ! "$@" || return 0
        sleep 1
    done
    inside journalctl --no-pager >&2
    return 1
}
inside() {
    nsenter --target "$(pgrep --parent "$launcher")" --pid --mount "$@"
}
container=other unshare --pid --fork --mount-proc --kill-child /usr/lib/systemd/systemd &
launcher=$!
await test -S /run/systemd/private
inside systemctl start systemd-journald

# dpkg's database lacks the libraries, although they are there.
inside dpkg --force-depends --install "$package" 2>/dev/null
test "$(inside systemctl is-active pyspybpf)" = inactive
test "$(inside systemctl is-enabled pyspybpf)" = disabled
printf '%s\n' PYSPYBPF_INTERVAL=1s PYSPYBPF_LISTEN=127.0.0.1:9470 \
    PYSPYBPF_OTLP=http://127.0.0.1:4318 >>/etc/default/pyspybpf

# Another user's interpreter, in a home folder that the service itself cannot see.
mkdir -m 700 /home/user
cp -L /usr/bin/python3 /home/user
chown 4242 /home/user
inside setpriv --reuid 4242 env PYTHONHOME=/usr /home/user/python3 -c 'import time
def work():
    for _ in range(100000): pass
while True:
    work()
    time.sleep(0.05)' &
inside systemctl enable --now pyspybpf

# report GROUP, as a user of that group
report() {
    setpriv --reuid 4343 --regid "$1" --clear-groups pyspybpf report /var/lib/pyspybpf -f collapsed
}
has_work() {
    report pyspybpf | grep 'work ('
}
await has_work
if report 4343; then
    exit 1
fi
/run/job/busybox wget -qO- http://127.0.0.1:9470/metrics | grep '^pyspybpf_samples_total'

before=$(inside systemctl show --property MainPID pyspybpf)
inside dpkg --force-depends --install "$package" 2>/dev/null
test "$(inside systemctl show --property MainPID pyspybpf)" != "$before"
inside systemctl is-active pyspybpf
grep -q ^PYSPYBPF_INTERVAL /etc/default/pyspybpf

inside dpkg --purge pyspybpf
inside journalctl --no-pager --unit pyspybpf
test "$(inside systemctl is-active pyspybpf)" = inactive
test -z "$(find /etc /var/lib /usr/bin/ /usr/share/ -name 'pyspybpf*')"
