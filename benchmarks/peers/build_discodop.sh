#!/bin/sh
# Installs disco-dop into $NLPCLI_PEERS/discodop. It needs Python 3.6, which micromamba gets from conda-forge.
set -eu
: "${NLPCLI_PEERS:?set it to the virtual environment of the peers}"

micromamba create --quiet --yes --prefix "$NLPCLI_PEERS/discodop" --channel conda-forge python=3.6 pip numpy cython
"$NLPCLI_PEERS/discodop/bin/python" -m pip install --quiet roaringbitmap==0.7.2
"$NLPCLI_PEERS/discodop/bin/python" -m pip install --quiet --no-deps disco-dop==0.5.2
