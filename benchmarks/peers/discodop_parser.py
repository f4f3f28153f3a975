"""disco-dop's Markov PCFG (parent annotation, one sibling), with its own model of unknown words.

    discodop_parser.py train TREES.jsonl MODEL.json
    discodop_parser.py parse MODEL.json TEST.jsonl

Training records are those of `nlpcli convert`. Of a test record it reads only the leaves of "gold_tree".
This runs under Python 3.6; see build_discodop.sh.
"""

import json
import math
import re
import sys

from discodop import grammar, kbest, lexicon, pcfg
from discodop.containers import Grammar
from discodop.tree import Tree
from discodop.treetransforms import binarize, unbinarize

BEAM = 1e-4
LEAF = re.compile(r"(?<= )[^ ()]+(?=\))")
# disco-dop cannot binarize a node that has both a word and other children.
UNTAGGED_WORD = re.compile(r"\) [^ (]|\([^ ()]* [^ ()]+ ")
FUNCTION_TAGS = re.compile(r"\(([A-Z]+)[-=|][^ ]*")


def read_records(path):
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def parse_indexed_tree(brackets):
    """disco-dop's trees have positions for leaves."""
    positions = iter(range(len(brackets)))
    brackets = LEAF.sub(lambda _: str(next(positions)), FUNCTION_TAGS.sub(r"(\1", brackets))
    return Tree.parse(brackets, parse_leaf=int)


def train_grammar(trees_path, model_path):
    records = [record for record in read_records(trees_path) if not UNTAGGED_WORD.search(record["tree"])]
    tagged = [list(zip(LEAF.findall(record["tree"]), record["tags"])) for record in records]  # noqa: B905
    statistics, _ = lexicon.getunknownwordmodel(tagged, lexicon.unknownword6, 1, 50)
    signatures, words, frequent = statistics[:3]
    sentences = lexicon.replaceraretrainwords(tagged, lexicon.unknownword6, frequent)
    trees = [binarize(parse_indexed_tree(record["tree"]), horzmarkov=1, vertmarkov=2) for record in records]
    extra = lexicon.simplesmoothlexicon(statistics[2:8])
    rules, entries = grammar.writegrammar(grammar.treebankgrammar(trees, sentences, extrarules=extra))
    with open(model_path, "w", encoding="utf-8") as out:
        json.dump([rules, entries, list(words), list(signatures)], out)


def parse_sentences(model_path, trees_path):
    [(rules, entries, words, signatures)] = read_records(model_path)
    model = Grammar(rules, entries, start="TOP")
    words, signatures = set(words), set(signatures)
    for record in read_records(trees_path):
        leaves = LEAF.findall(record["gold_tree"])
        sentence = list(lexicon.replaceraretestwords(leaves, lexicon.unknownword6, words, signatures))
        chart, _ = pcfg.parse(sentence, model, beam_beta=-math.log(BEAM), beam_delta=40)
        if chart:
            tree = str(unbinarize(Tree.parse(kbest.lazykbest(chart, 1)[0][0][0], parse_leaf=int)))
        else:
            tree = "(TOP {})".format(" ".join(f"(X {index})" for index in range(len(leaves))))
        tree = LEAF.sub(lambda match, leaves=leaves: leaves[int(match.group())], tree)
        print(json.dumps({"gold_tree": record["gold_tree"], "tree": tree}))


if __name__ == "__main__":
    {"train": train_grammar, "parse": parse_sentences}[sys.argv[1]](*sys.argv[2:])
