#!/bin/sh
# Builds KenLM's lmplz, build_binary and query into $NLPCLI_PEERS/bin, from its source package.
# Needs cmake, a C++ compiler and Boost. On Debian:
#   apt-get install cmake g++ libboost-program-options-dev libboost-system-dev \
#       libboost-thread-dev libboost-test-dev
set -eu
: "${NLPCLI_PEERS:?set it to the virtual environment of the peers}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$NLPCLI_PEERS/bin/pip" download --quiet --no-deps --no-binary :all: --no-build-isolation kenlm==0.3.0
tar -xzf kenlm-0.3.0.tar.gz
cmake -S kenlm-0.3.0 -B build -DCMAKE_BUILD_TYPE=Release >/dev/null
cmake --build build --target lmplz build_binary query >/dev/null
cp build/bin/lmplz build/bin/build_binary build/bin/query "$NLPCLI_PEERS/bin/"
