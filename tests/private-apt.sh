#!/bin/sh
# Runs a command whose apt sees one Debian release and architecture, with nothing installed.
# The host's own apt state is left alone, and packages come from the mirror that it is set to use.
#
#     tests/private-apt.sh bullseye arm64 apt-get download linux-image-arm64
set -eu

if [ $# -lt 3 ]; then
    echo "usage: $0 RELEASE ARCHITECTURE COMMAND..." >&2
    exit 2
fi
release=$1
architecture=$2
shift 2
state=${PYSPYBPF_CACHE:-/var/cache/pyspybpf}/apt/$release-$architecture

# shellcheck disable=SC2016 # apt expands $(REPO_URI)
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
if [ -z "$mirror" ]; then
    echo "$0: apt knows no Debian mirror; run 'apt-get update' on a Debian host" >&2
    exit 1
fi

mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty"
export APT_CONFIG="$state/apt.conf"

# A list older than a week may name packages that the mirror has dropped.
if [ -z "$(find "$state" -maxdepth 1 -name updated -mtime -7)" ]; then
    : >"$state/status"
    keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    for kind in deb deb-src; do
        echo "$kind [signed-by=$keyring] $mirror $release main"
    done >"$state/sources.list"
    cat >"$APT_CONFIG" <<END
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Dir::Cache "$state";
Dir::Etc::PreferencesParts "$state/empty";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::State "$state";
Dir::State::status "$state/status";
END
    apt-get -qq -o Acquire::Retries=3 --error-on=any update >&2
    touch "$state/updated"
fi
exec "$@"
