#!/usr/bin/env bash
# Checks the ARMv8 cipher back end under qemu. The argument is the build's folder.
set -euo pipefail

build=$(readlink -f "$1")
cd "$(dirname "$0")/../.."
readonly vectors=../shared/vectors

# One unit, since most of the time goes on reading the standard headers.
printf '#include "%s"\n' core/crypto/{backend,hctr2,{aesni,avx2,vaes,vaes512,armv8}_kernels}.cpp tests/arm/transcript.cpp |
  clang++-22 --target=aarch64-linux-gnu -std=c++20 -O2 -Wall -Wextra -Werror -I. -D_GLIBCXX_ASSERTIONS \
    -DSPINDRIFT_WITHOUT_OPENSSL -static -o "$build/transcript-arm64" -x c++ -

"$build/bin/cipher_transcript" portable "$vectors" >"$build/transcript-portable.txt"
qemu-aarch64 -cpu cortex-a53 "$build/transcript-arm64" armv8 "$vectors" >"$build/transcript-armv8.txt"
cmp "$build/transcript-portable.txt" "$build/transcript-armv8.txt"
