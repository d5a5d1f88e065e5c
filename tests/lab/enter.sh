#!/bin/sh
# Usage: ip netns exec NAMESPACE enter.sh HOST_FOLDER COMMAND...
# Gives the command the host's resolver, and puts the machine's out of the daemon's reach. The mounts are
# private, as `ip netns exec` unshares them.
set -eu
# If the machine replaces its resolv.conf, the kernel drops the mount below, and the hook would find the real file.
mount --no-mtab --rbind -o ro /etc /etc
resolver=$(readlink -m /etc/resolv.conf)
# These lead to the machine's own resolver, whatever the network namespace.
for folder in /run/nscd /run/dbus /run/systemd /run/resolvconf; do
  [ -d "$folder" ] || continue
  mount --no-mtab -t tmpfs -o mode=755 none "$folder"
  case $resolver in "$folder"/*) install -D /dev/null "$resolver" ;; esac
done
for file in resolv.conf nsswitch.conf; do
  mount --no-mtab --bind "$1/$file" "/etc/$file"
done
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY DBUS_SYSTEM_BUS_ADDRESS
shift
exec "$@"
