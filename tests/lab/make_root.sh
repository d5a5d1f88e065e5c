#!/bin/sh
# Usage: make_root.sh FOLDER
# Makes a minimal Debian root in FOLDER/base, and a layer beside it for each of the programs that manage
# resolv.conf, which exclude each other. Packages are only unpacked, as configuring them takes most of the time.
set -eu
script=$(readlink -f "$0") folder=$1
mkdir -p "$folder"
exec 9>"$folder/lock"
flock 9
cd "$folder"
! cmp -s "$script" made-by || exit 0
rm -rf made-by base resolved resolvconf openresolv ./*.deb

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # The field is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" "Component: main" | head -n 1)
[ -n "$mirror" ] || {
  echo "apt knows no mirror of Debian $release. Run: apt-get update" >&2
  exit 1
}
debootstrap --foreign --variant=minbase --exclude=apt --include=dbus,systemd "$release" base "$mirror" >log
for package in base/var/cache/apt/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -x -C base --keep-directory-symlink --exclude=./usr/share/doc \
    --exclude=./usr/share/locale --exclude=./usr/share/man
done
rm -rf base/var/cache/apt base/var/lib/apt base/proc base/dev base/etc/resolv.conf

# layer NAME PACKAGE...
layer() {
  name=$1
  shift
  mkdir -p "$name/usr/lib" "$name/usr/sbin"
  ln -s usr/lib usr/sbin "$name"
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@"
  for package in ./*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C "$name" --keep-directory-symlink
    rm "$package"
  done
}
# resolved needs this library in its own version, and apt's may be newer than debootstrap's.
layer resolved systemd-resolved libsystemd-shared libnss-resolve
layer resolvconf resolvconf
layer openresolv openresolv
cp "$script" made-by
