"""Trains a product of latent grammars, which differ only in their random initialization."""

import math
from collections.abc import Iterable
from dataclasses import replace

from nlpcli.execution.workers import map_in_workers
from nlpcli.parsing.defaults import GRAMMARS
from nlpcli.parsing.latent.base import read_treebank
from nlpcli.parsing.latent.em import SplitMergeTrainer
from nlpcli.parsing.latent.lexicon import build_lexicon
from nlpcli.parsing.latent.model import LatentModel, round_weights
from nlpcli.parsing.latent.substates import SplitGrammar
from nlpcli.parsing.treebank import require_trees
from nlpcli.progress import show_progress
from nlpcli.records.trees import Tree

PRUNER_ROUNDS = 2


def get_default_rounds(word_count: int) -> int:
    """Return the number of rounds for `word_count` words: 2 at 2,000, 5 at 100,000, and 6 from 200,000."""
    return min(max(round(math.log(word_count / 100, 4)), 2), 6)


def train_latent(
    trees: Iterable[Tree], rounds: int | None = None, grammars: int = GRAMMARS, seed: int = 0, jobs: int = 1
) -> LatentModel:
    """Train `grammars` grammars on `trees`, from `read_training_tree`, with `seed` and in `jobs` processes.

    Each of the `rounds` splits every substate in two, and merges half of the pairs again.
    """
    trees = list(trees)
    require_trees(len(trees))
    treebank = read_treebank(trees)
    words = build_lexicon(treebank)
    learner = SplitMergeTrainer(treebank, words)
    round_count = rounds or get_default_rounds(len(treebank.words))

    def train_grammar(index: int) -> list[SplitGrammar]:
        stages = list(learner.run_rounds(round_count, [seed, index]))
        return [stages[:PRUNER_ROUNDS][-1], stages[-1]] if index == 0 else stages[-1:]

    trained: list[SplitGrammar] = []
    with show_progress("training", grammars, unit="grammar") as bar:
        indices = iter(range(grammars))
        for result in (
            map_in_workers(train_grammar, indices, min(jobs, grammars))
            if jobs > 1
            else map(train_grammar, indices)
        ):
            trained += result
            bar.update(1)
    width = max(grammar.width for grammar in trained)
    trained = [
        replace(
            grammar,
            weights=round_weights(grammar.weights, width),
            affinities=round_weights(grammar.affinities, width),
        )
        for grammar in trained
    ]
    settings = {"algorithm": "latent", "rounds": round_count, "grammars": grammars, "seed": seed}
    return LatentModel(treebank.base, words.lexicon, trained, settings)
