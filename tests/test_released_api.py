"""Programs that follow the docs of 0.2.0 keep working."""

import ast
import inspect
from pkgutil import resolve_name

import pytest

from tests import examples
from tests.running import ROOT
from tests.test_docs import parametrize_groups

# For each module, the functions and classes that it defines, and the attributes of those classes.
RELEASED_NAMES = {
    "records.batch": "Batch Batch.of Batch.records Batch.answer",
    "records.source": "Source Source.map Source.records",
    "records.sink": "Sink Sink.filter",
    "records.trees": "Tree Tree.label Tree.children parse_tree tagged_leaves",
    "store.files": "load save",
    "text.stages": "bags",
    "text.prep": "TextOptions",
    "text.coded": "Coded Coded.of",
    "text.segment": "word_spans sentence_spans Spans Spans.pairs Spans.cut",
    "text.sentences": "sentence_sequences split_texts",
    "text.tokenizing": "tokenize",
    "text.subwords": "Subwords Subwords.encode Subwords.pieces Subwords.spans Subwords.decode definition",
    "text.subword_training": "learn count_chunks",
    "text.detokenize": "detokenize",
    "vectors.bow": "add_bow",
    "vectors.tfidf": "Scheme TfidfModel TfidfModel.train TfidfModel.add_tfidf corpus_tfidf",
    "vectors.matrix_files": "write_matrix",
    "vectors.weighting": "textbook_idf smooth_idf bm25_idf bm25_half_counts sublinear_tf row_sums "
    "divide_rows l1_normalize l2_normalize",
    "vectors.index": "Index Index.build Index.from_stored",
    "vectors.search": "Searcher Searcher.search Searcher.add_hits",
    "vectors.stats": "CorpusStats CorpusStats.commonest CorpusStats.collocations",
    "classify.corpus": "joined counted",
    "classify.decisions": "classify",
    "classify.features": "Reader",
    "classify.linear_training": "LinearOptions train_linear",
    "classify.bayes_training": "train_bayes",
    "classify.validation": "cross_validate",
    "classify.models": "load",
    "metrics.labels": "tally report",
    "metrics.ranking": "places_of discounted_gain query_measures per_query summarize",
    "lm.generation": "Generator Generator.generate",
    "lm.scoring": "score",
    "lm.settings": "Settings",
    "lm.training": "train",
    "lm.models": "load",
    "tagging.corpus": "Corpus Corpus.of",
    "tagging.learning": "train_linear",
    "tagging.models": "load",
    "parsing.models": "load load_grammar",
    "topics.settings": "Settings",
    "topics.training": "train",
    "topics.evaluation": "evaluate",
    "translation.records": "align",
    "translation.tokens": "pair_tokens",
    "translation.training": "train",
    "attention.filter": "Attend",
    "embeddings.embed": "open_embedder",
    "embeddings.training": "train",
    "embeddings.vector_files": "load_vectors",
    "neural.models": "load",
    "neural.translators": "translator",
    "neural.generation": "generator",
    "neural.scoring": "scorer",
    "neural.classifiers": "classifier",
    "neural.training": "train_lm train_translator",
    "neural.classifier_training": "train_classifier",
    "neural.pretrained_classifiers": "finetune",
    "neural.settings": "shape_for Schedule",
}
EXAMPLES = examples.extract_page_examples((ROOT / "tests" / "fixtures" / "examples-0.2.0.md").read_text())


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_released_names_are_definitions_in_their_modules(module):
    # Parsing finds an alias or a re-export, and does not need torch.
    tree = ast.parse((ROOT / "nlpcli" / f"{module.replace('.', '/')}.py").read_text())
    definitions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    for name in RELEASED_NAMES[module].split():
        owner, _, attribute = name.partition(".")
        assert owner in definitions
        if attribute:
            owner_class = resolve_name(f"nlpcli.{module}:{owner}")
            if inspect.isroutine(member := getattr(owner_class, attribute, None)):
                assert member.__name__ == attribute
            else:
                assert member is not None or attribute in inspect.signature(owner_class).parameters


@parametrize_groups({"0.2.0": EXAMPLES})
def test_the_python_examples_of_the_released_docs_run(group, tmp_path):
    examples.copy_checkout_files(tmp_path)
    for example in group:
        example.run_and_check(tmp_path)
