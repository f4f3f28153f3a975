"""Every option of a command is a keyword argument of its API function, with the same default and range."""

import inspect
import re
from pkgutil import resolve_name

import click
import pytest

from nlpcli.arguments import convert_argument, get_parameter_types
from nlpcli.errors import UsageError
from nlpcli.records.arguments import ReadArguments
from nlpcli.registry import MEASURES
from nlpcli.text.arguments import BagArguments
from tests.running import ROOT
from tests.test_contract_options import LEAF_COMMANDS

# The functions that each command calls, under `nlpcli:` or `nlpcli.`.
FUNCTIONS = {
    "tokenize": ":tokenize_texts",
    "subword-train": ":train_tokenizer",
    "stats": ":compute_statistics :compare_groups :compute_quality_signals",
    "concordance": ":find_occurrences :find_collocates",
    "convert": ":read_records",
    "chunk": ":chunk_texts",
    "dedup": ":deduplicate_records",
    "split": ":split_records",
    "bow": ":compute_bow",
    "tfidf": ":compute_tfidf",
    "tfidf-train": ":train_tfidf_model",
    "index": ":build_index",
    "search": ":Index.apply",
    "nb-train": ":train_classifier",
    "nb-classify": ":Classifier.apply",
    "linear-train": ":train_classifier",
    "classify": ":Classifier.apply",
    "langid-train": ":train_language_identifier",
    "langid": ":identify_languages",
    "ngram-train": ":train_language_model",
    "ngram-score": ":NgramModel.apply",
    "ngram-generate": ":NgramModel.generate",
    "tag-train": ":train_tagger",
    "tag": ":Tagger.apply",
    "parse-train": ":train_parser",
    "parse": ":ParserModel.apply :ParserModel.generate",
    "topics-train": ":train_topic_model",
    "topics": ":TopicModel.apply :TopicModel.list_topics :TopicModel.average_topics"
    " .topics.corrlda:CorrespondenceTopicModel.rank_records",
    "align-train": ":train_aligner",
    "align": ":Aligner.apply",
    "attend": ":compute_attention",
    "embed-train": ":train_embeddings",
    "embed": ":WordVectors.apply",
    "neighbors": ":find_neighbors",
    "neural-train": ".neural.api:train_network",
    "finetune": ":finetune_classifier",
    "generate": ".neural.jobs:NeuralLanguageModel.generate",
    "translate": ".neural.jobs:TranslationModel.apply",
    "info": ":Model.describe",
    "export": ":Model.export",
    "merge": ":merge_models",
} | {f"eval {measure}": name.removeprefix("nlpcli") for measure, name in MEASURES.items()}

# These select the output, or the model or the input, which are positional in Python.
SHARED_COMMAND_OPTIONS = {"output", "output_dir", "compress", "to", "flatten", "model"}
COMMAND_OPTIONS = {
    "stats": {"per_record"},
    "concordance": {"collocates"},
    "search": {"query", "run_name"},
    "parse": {"grammar"},
    "topics": {"list"},
    # The options of matrix output.
    "convert": {"weights", "vocabulary", "save_vocabulary", "labels", "label_field"}
    | (BagArguments.__annotations__.keys() - ReadArguments.__annotations__.keys()),
}


def iterate_option_parameters(name):
    """Yield each option of the command `name`, with its keyword and the function that has it, if any."""
    functions = [inspect.unwrap(resolve_name("nlpcli" + function)) for function in FUNCTIONS[name].split()]
    for option in LEAF_COMMANDS[name].params:
        if isinstance(option, click.Option):
            flag = next(flag for flag in option.opts if flag.startswith("--"))
            keyword = {"--from": "format", "--as": "prefix"}.get(flag, flag[2:].replace("-", "_"))
            matches = (function for function in functions if keyword in get_parameter_types(function))
            yield option, keyword, next(matches, None)


@pytest.mark.parametrize(
    "name", [name for name, functions in FUNCTIONS.items() if ".neural" not in functions]
)
def test_the_reference_lists_every_keyword_argument(name):
    page = (ROOT / "docs" / "python.md").read_text()
    keywords = [keyword for _, keyword, function in iterate_option_parameters(name) if function]
    assert [keyword for keyword in keywords if not re.search(rf"`{keyword}`|\b{keyword}=", page)] == []


def is_accepted(value, annotation):
    try:
        convert_argument("value", value, annotation)
    except UsageError:
        return False
    return True


@pytest.mark.parametrize("name", LEAF_COMMANDS)
def test_every_option_is_a_keyword_argument(name):
    missing = {keyword for _, keyword, function in iterate_option_parameters(name) if function is None}
    assert missing - SHARED_COMMAND_OPTIONS == COMMAND_OPTIONS.get(name, set())


@pytest.mark.parametrize("name", LEAF_COMMANDS)
def test_options_and_keyword_arguments_have_the_same_defaults_and_ranges(name):
    differences = []
    for option, keyword, function in iterate_option_parameters(name):
        if function is None:
            continue
        default = (function.__kwdefaults__ or {}).get(keyword)
        if isinstance(option.default, int | float) and default is not None and option.default != default:
            differences.append((keyword, "default", option.default, default))
        if bounds := getattr(option.type, "range", None):
            expected = {bounds.min: not bounds.min_open, bounds.max: not bounds.max_open}
            expected |= {bounds.min - 1: False, bounds.max * 2: False}
        else:
            expected = dict.fromkeys(getattr(option.type, "choices", ()), True)
        annotation = get_parameter_types(function)[keyword]
        differences += [
            (keyword, value, is_valid)
            for value, is_valid in expected.items()
            if is_accepted([value] if option.multiple else value, annotation) != is_valid
        ]
    assert not differences, differences
