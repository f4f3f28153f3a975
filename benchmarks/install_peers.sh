#!/bin/sh
# Installs the peers into $NLPCLI_PEERS, an environment of their own. What is there already is kept.
set -eu
: "${NLPCLI_PEERS:?set it to a directory for the peers}"
here=$(dirname "$0")

for program in jq fasttext cmake micromamba; do
    command -v "$program" >/dev/null || { echo "$0: install $program; see docs/benchmarks.md" >&2; exit 1; }
done

# gensim, python-crfsuite and orjson have no builds for the newest Python.
[ -x "$NLPCLI_PEERS/bin/pip" ] ||
    micromamba create --quiet --yes --prefix "$NLPCLI_PEERS" --channel conda-forge python=3.13 pip
"$NLPCLI_PEERS/bin/pip" install --quiet --requirement "$here/peers/requirements.txt"
[ -x "$NLPCLI_PEERS/bin/lmplz" ] || sh "$here/peers/build_kenlm.sh"
[ -x "$NLPCLI_PEERS/discodop/bin/discodop" ] || sh "$here/peers/build_discodop.sh"
