"""The public functions for training and evaluating constituency parsers."""

from collections import Counter
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, Unpack

from msgspec import Meta

from nlpcli.arguments import FilePath, Name, PositiveInt, Seed, check_arguments, reject_arguments
from nlpcli.errors import ArgumentTypeError, DataError, warn
from nlpcli.parsing import defaults
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.records.batch import Batch
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream
lazy from nlpcli.metrics.trees import TreeScorer, summarize_scores
lazy from nlpcli.parsing.base import ParserModel
lazy from nlpcli.parsing.grammar import Grammar
lazy from nlpcli.parsing.latent.training import train_latent
lazy from nlpcli.parsing.markov import train_markov, train_plain
lazy from nlpcli.parsing.models import load_grammar
lazy from nlpcli.parsing.reestimation import create_random_grammar, reestimate_grammar
lazy from nlpcli.parsing.treebank import read_training_tree
lazy from nlpcli.records.trees import Tree
lazy from nlpcli.text.arguments import WordArguments, open_text_input
lazy from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions, check_same_preprocessing
lazy from nlpcli.text.sentences import read_sentences


@check_arguments
def train_parser(
    data: Data,
    *,
    algorithm: Literal["latent", "markov", "plain"] | None = None,
    rounds: Annotated[int, Meta(ge=1, le=defaults.MAX_ROUNDS)] | None = None,
    grammars: Annotated[int, Meta(ge=1, le=defaults.MAX_GRAMMARS)] | None = None,
    vertical: Annotated[int, Meta(ge=1, le=defaults.MAX_VERTICAL)] | None = None,
    horizontal: Annotated[int, Meta(ge=0, le=defaults.MAX_HORIZONTAL)] | None = None,
    grammar: ParserModel | FilePath | None = None,
    induce: PositiveInt | None = None,
    iterations: PositiveInt | None = None,
    max_length: PositiveInt | None = None,
    seed: Seed | None = None,
    **options: Unpack[WordArguments],
) -> ParserModel:
    """Train a parser on a treebank or on raw sentences, as `nlpcli parse-train` does.

    Args:
        data: Records with a `tree`, or a file of Penn brackets. With `grammar` or `induce`, sentences.
        algorithm: For a treebank: "latent" (the default), "markov" or "plain".
        rounds: latent: the number of split-merge rounds. The default is 2 to 6, by the treebank's size.
        grammars: latent: the number of grammars in the product (default 8).
        vertical: markov: the vertical Markov order (default 2, which annotates labels with the parent's).
        horizontal: markov: the number of preceding siblings that a child depends on (default 1).
        grammar: A grammar file or a loaded grammar, to be re-estimated by the inside-outside algorithm.
        induce: Start the inside-outside algorithm from a random grammar with this many symbols.
        iterations: The maximum number of inside-outside iterations (default 20).
        max_length: Skip raw sentences with more tokens (default 150).
        seed: The random seed of latent training and of `induce` (default 0).
        options: The reading and tokenization arguments.
    """
    source, text_options = open_text_input(data, options, "tree")
    latent_settings = {"rounds": rounds, "grammars": grammars}
    markov_settings = {"vertical": vertical, "horizontal": horizontal}
    if grammar is not None or induce is not None:
        reason = "is for treebanks; it cannot go with `grammar` or `induce`"
        reject_arguments(reason, algorithm=algorithm, **latent_settings, **markov_settings)
        if grammar is not None:
            reject_arguments(
                "cannot go with `grammar`, which is where training starts", induce=induce, seed=seed
            )
        start = induce or _resolve_grammar(grammar)
        iterations, max_length = iterations or defaults.ITERATIONS, max_length or defaults.MAX_LENGTH
        return _train_on_sentences(source, text_options, start, iterations, max_length, seed or 0)

    unused = {name: options.get(name) for name in ("field", "tokenizer", "keep_hyphens")}
    reason = "is for raw sentences, with `grammar` or `induce`"
    reject_arguments(reason, iterations=iterations, max_length=max_length, **unused)
    if algorithm in ("markov", "plain"):
        reject_arguments('is for `algorithm="latent"`', **latent_settings, seed=seed)
    if algorithm != "markov":
        reject_arguments('is for `algorithm="markov"`', **markov_settings)
    # Trees are too deep to be pickled by workers.
    batches = source.replace(jobs=1, cluster=None).map(partial(_read_trees, text_options.lower))
    trees = list(filter(None, chain.from_iterable(batches)))
    model: ParserModel
    if algorithm == "plain":
        model = train_plain(trees)
    elif algorithm == "markov":
        horizontal = defaults.HORIZONTAL if horizontal is None else horizontal
        model = train_markov(trees, vertical or defaults.VERTICAL, horizontal)
    else:
        model = train_latent(trees, rounds, grammars or defaults.GRAMMARS, seed or 0, source.jobs)
    model.settings["trees"] = len(trees)
    model.preprocessing = PreprocessingConfig(GIVEN, lower=text_options.lower).to_header()
    return model


def _resolve_grammar(grammar: object) -> Grammar:
    grammar = load_grammar(grammar) if isinstance(grammar, str) else grammar
    if not isinstance(grammar, Grammar):
        raise ArgumentTypeError(f"`grammar` must be a path or a grammar, got {type(grammar).__name__}")
    return grammar


def _read_trees(lower: bool, batch: Batch) -> list[Tree | None]:
    hint = 'read brackets with `format="trees"`, or train on sentences with `grammar` or `induce`'
    return [read_training_tree(tree, lower) for tree in batch.get_column("tree", str, hint)]


def _train_on_sentences(
    source: Source, options: TextOptions, start: Grammar | int, iterations: int, max_length: int, seed: int
) -> Grammar:
    """Run inside-outside from `start`, which is a grammar or the symbol count of a random one."""

    def read_tokens(batch: Batch) -> tuple[PreprocessingConfig, list[list[str]]]:
        tokens = read_sentences(batch, options).split_records().tokens
        return tokens.preprocessing, tokens.to_lists()

    preprocessing, corpus = None, []
    for batch_preprocessing, sentences in source.map(read_tokens):
        preprocessing = check_same_preprocessing(preprocessing, batch_preprocessing)
        corpus += sentences
    if isinstance(start, int):
        start = create_random_grammar(start, (tokens for tokens in corpus if len(tokens) <= max_length), seed)
    model = reestimate_grammar(start, corpus, iterations, max_length, source.jobs)
    model.preprocessing = preprocessing.to_header() if preprocessing else None
    return model


@check_arguments
def evaluate_trees(
    data: Data,
    *,
    gold: Name = "gold_tree",
    predicted: Name = "tree",
    parameters: FilePath | None = None,
    punctuation: Literal["evalb", "gold"] = "evalb",
    per_sentence: bool = False,
    **options: Unpack[ReadArguments],
) -> Any:
    """Score trees as EVALB does, and return the record of `nlpcli eval trees`.

    Args:
        data: Records with a gold and a predicted tree.
        gold: The field of the gold tree.
        predicted: The field of the predicted tree.
        parameters: An EVALB parameter file. The default is the settings of COLLINS.prm.
        punctuation: Where the trees disagree on what is punctuation, "evalb" skips the sentence, and "gold"
            uses the gold tags.
        per_sentence: Return a list of the records, each with its counts in `brackets`.
        options: The reading arguments.
    """
    source = create_source(data, options, gold, predicted)
    scorer = TreeScorer(gold, predicted, parameters, punctuation)
    if per_sentence:
        return list(RecordStream(source, scorer.add_counts))
    totals: Counter[str] = Counter()
    short: Counter[str] = Counter()
    for batch_totals, batch_short in source.map(scorer.sum_counts):
        totals += batch_totals
        short += batch_short
    if not totals["valid"]:
        mismatch = f'"{gold}" and "{predicted}" never have the same words; parse the reference\'s own tokens'
        raise DataError(mismatch if totals["error"] else "no trees with words to score")
    hint = '; `punctuation="gold"` scores those that differ only in punctuation tags' * (
        punctuation == "evalb"
    )
    warn(f"skipped a sentence whose two trees have different words{hint}", totals["error"])
    short_scores = {"max_length": scorer.parameters.cutoff, **summarize_scores(short)}
    return summarize_scores(totals) | {"short": short_scores}
