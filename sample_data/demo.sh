#!/bin/sh
# Chains the commands over the files beside this script. It needs only nlpcli on the PATH.
set -eu
data=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$data/." "$work"
cd "$work"

heading() { printf '\n== %s\n' "$1"; }
show() { printf '\n$ %s\n' "$1"; eval "$1"; }

heading 'Words, sentences and counts'
show "echo \"Dr. Lee doesn't mind (see example.org/faq). Do you?\" | nlpcli tokenize --sentences"
show "echo 'Owls hunt mice. Cats hunt mice too.' | nlpcli tokenize | nlpcli bow"
show 'nlpcli tfidf search/documents.jsonl --stopwords english --top 3 --to table | head -n 6'

heading 'Search'
show 'nlpcli index search/documents.jsonl --stem english --keep title -o nature.nlp'
show "nlpcli search -m nature.nlp --query 'What makes bread rise?' --top 3 --to table"

heading 'Sentiment'
show 'nlpcli tokenize reviews-train.jsonl | nlpcli bow | nlpcli nb-train -o reviews.nlp'
show "echo 'A wonderful story, and I loved the cast.' | nlpcli nb-classify -m reviews.nlp --explain 3"
show 'nlpcli nb-classify -m reviews.nlp reviews-test.jsonl | nlpcli eval labels --to table'

heading 'A language model'
show 'nlpcli ngram-train --sentences prose.txt -o story.nlp'
show "printf '%s\\n' 'The ferry left the island.' 'Island the left ferry the.' | nlpcli ngram-score -m story.nlp"
show 'nlpcli ngram-generate -m story.nlp --count 3 --seed 1 --to text'

heading 'Tags'
show "echo 'Zorblat saw the old man with a telescope.' | nlpcli tag --to tagged"
show 'nlpcli tag tagged.conllu | nlpcli eval tags --to table | head -n 6'

heading 'Trees'
show "echo 'The captain sold his boat to a stranger.' | nlpcli parse --to drawing"
show "echo 'cats chase mice with zeal' | nlpcli parse --grammar grammar.txt --best 2 --to trees"
show 'nlpcli parse trees.mrg | nlpcli eval trees --to table | head -n 6'

heading 'Attention'
show "echo '{\"q\":[[1,0],[0,2]],\"k\":[[1,0],[0,1],[1,1]],\"v\":[[1,2],[3,4],[5,6]]}' | nlpcli attend"
printf '\n%s\n' "On text, attend fetches a 90 MB model once. Try: echo 'The cat sat.' | nlpcli attend --to heatmap"
