#!/bin/sh
# Usage: etcd_certificates.sh FOLDER NAMES
# Makes a CA, and two certificates from it: one for etcd's members, valid for NAMES, and one for their clients.
set -eu
umask 077
cd "$1"

issue() {
  name=$1
  shift
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 -subj "/O=$name" \
    -keyout "$name.key" -out "$name.pem" "$@"
}

issue ca
# A member's gateway presents the member's own certificate to it as a client.
issue member -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
  -addext extendedKeyUsage=serverAuth,clientAuth -addext "subjectAltName=$2"
issue client -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth
