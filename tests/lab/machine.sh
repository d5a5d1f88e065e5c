#!/bin/sh
# Usage: ip netns exec NAMESPACE machine.sh PLACE LAYERS SHARED_FOLDER...
# Mounts a root of its own for a host, in memory and over the layers, and keeps it until it is killed.
set -eu
place=$1 layers=$2
shift 2
mkdir -p "$place"
mount --no-mtab -t tmpfs none "$place"
cd "$place"
mkdir upper work root
mount --no-mtab -t overlay -o "lowerdir=$layers,upperdir=upper,workdir=work" none root

# share FOLDER AS OPTION...
share() {
  from=$1 to=root$2
  shift 2
  mkdir -p "$to"
  mount --no-mtab "$@" "$from" "$to"
}
mount --no-mtab -t tmpfs -o mode=755 none root/run
for folder in /proc /sys /dev "$@"; do share "$folder" "$folder" --bind; done
# The libraries that Spindrift's programs were built with.
share "$(dirname "$(readlink -f /usr/lib/*-linux-*/libsodium.so.[0-9]* | head -n 1)")" /usr/local/lib --bind -o ro
echo "root:x:0:0::/root:/bin/sh" >root/etc/passwd
echo "root:x:0:" >root/etc/group
echo "hosts: files dns" >root/etc/nsswitch.conf
exec chroot root sleep infinity
