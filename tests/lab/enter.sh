#!/bin/sh
# Usage: ip netns exec NAMESPACE enter.sh HOST_FOLDER COMMAND...
# Gives the command the host's resolver. The mounts are private, as `ip netns exec` unshares them.
set -eu
for file in resolv.conf nsswitch.conf; do
  mount --no-mtab --bind "$1/$file" "/etc/$file"
done
# These sockets lead to the machine's own resolver, whatever the network namespace.
for folder in /run/nscd /run/dbus; do
  [ ! -d "$folder" ] || mount --no-mtab -t tmpfs none "$folder"
done
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
shift
exec "$@"
