"""Subword tokenizers and their training. The pretrained ones are skipped where they cannot be fetched."""

import json
import pickle
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.errors import DataError, ModelError, NlpcliWarning, UsageError
from nlpcli.text import subword_formats as formats
from nlpcli.text.subword_training import ALGORITHMS, count_chunks, learn
from nlpcli.text.subwords import Subwords, definition
from nlpcli.transformer import hub
from tests.text.fragments import texts

pytestmark = pytest.mark.filterwarnings("ignore::nlpcli.errors.NlpcliWarning")

EXAMPLE = "Our niece adored it! Unputdownable."
CORPUS = [
    "low low low low low",
    "lower lower newest newest newest",
    "newest newest newest widest widest widest",
]
SUBWORDS = [*formats.BERT_SPECIALS, "cafe", "i", "##yi", "fi", "##n", "!", "上", "ᄒ", "##ᅡ", "##ᆫ"]


def train_subwords(corpus, algorithm, size, **options):
    return Subwords(learn(count_chunks(corpus), algorithm, size, **options).definition)


def get_subwords(tokenizer, text):
    return tokenizer.pieces(tokenizer.encode([text])[0])


def get_span_texts(tokenizer, text):
    return tokenizer.spans([text]).cut([text])[0]


def load_pretrained(name):
    try:
        return Subwords(definition(name))
    except ModelError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("name", "expected", "ids"),
    [
        (
            "bert",
            "our niece adored it ! un ##put ##down ##able .",
            [2256, 12286, 28456, 2009, 999, 4895, 18780, 7698, 3085, 1012],
        ),
        (
            "gpt2",
            "Our Ġniece Ġad ored Ġit ! ĠUn put down able .",
            [5122, 41803, 512, 1850, 340, 0, 791, 1996, 2902, 540, 13],
        ),
    ],
)
def test_pretrained_tokenizers_give_known_ids(name, expected, ids):
    tokenizer = load_pretrained(name)
    assert tokenizer.encode_lists([EXAMPLE]) == [ids]
    assert tokenizer.pieces(ids) == expected.split()
    assert "".join(get_span_texts(tokenizer, EXAMPLE)) == EXAMPLE.replace(" ", "")


def test_bpe_learns_the_textbook_merges():
    merges = json.loads(train_subwords(CORPUS, "bpe", 260).definition)["model"]["merges"]
    assert merges == [["e", "s"], ["es", "t"], ["l", "o"], ["lo", "w"]]


def compute_reference_merges(words, count):
    """Return `count` merges for `words`, recounting every pair before each merge."""
    word_counts = {tuple(word.encode()): frequency for word, frequency in words.items()}
    names = list(formats.get_byte_alphabet())
    merges = []
    for _ in range(count):
        pairs = Counter()
        for word, frequency in word_counts.items():
            for pair in pairwise(word):
                pairs[pair] += frequency
        if not pairs:
            break
        best = min(pairs, key=lambda pair: (-pairs[pair], pair))
        merges.append([names[symbol] for symbol in best])
        word_counts = {
            merge_pair(word, best, len(names)): frequency for word, frequency in word_counts.items()
        }
        names.append("".join(merges[-1]))
    return merges


def merge_pair(word, pair, symbol):
    result = []
    for part in word:
        if result and (result[-1], part) == pair:
            result[-1] = symbol
        else:
            result.append(part)
    return tuple(result)


@settings(max_examples=150)
@given(
    st.dictionaries(st.text("aabé", min_size=1, max_size=12), st.integers(1, 5), min_size=1),
    st.integers(0, 30),
)
def test_merges_equal_reference_implementation(words, count):
    result = learn(Counter(words), "bpe", 256 + count, min_count=1)
    assert json.loads(result.definition)["model"]["merges"] == compute_reference_merges(words, count)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_training_is_independent_of_order_and_batching(algorithm):
    by_text = sum((count_chunks([text]) for text in reversed(["", *CORPUS])), Counter())
    assert learn(by_text, algorithm, 300) == learn(count_chunks(CORPUS), algorithm, 300)


def test_bpe_round_trips_any_text():
    tokenizer = train_subwords(CORPUS, "bpe", 300)

    @settings(max_examples=150)
    @given(texts)
    def check_round_trip(text):
        assert tokenizer.decode(get_subwords(tokenizer, text)) == text
        spans = tokenizer.spans([text]).pairs(0)
        covered_indices = {index for start, end in spans for index in range(start, end)}
        assert all(index in covered_indices or char.isspace() for index, char in enumerate(text))
        assert spans == sorted(spans)

    check_round_trip()
    assert get_span_texts(tokenizer, "a low é👍") == ["a", "low", " ", "é", "é", "👍", "👍", "👍", "👍"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("lower", [False, True])
def test_training_pretokenizes_like_the_library(algorithm, lower):
    # After all merges, every corpus word is one subword, unless the two pre-tokenizers differ.
    text = "Don't  pay $5.50,\tΟΔΟΣ soft\xadware नमस्ते 上海!!  \n x²"
    result = learn(count_chunks([text]), algorithm, 1000, min_count=1, lower=lower)
    assert len(get_subwords(Subwords(result.definition), text)) == result.words


def test_wordpiece_encodes_known_and_unknown_words():
    tokenizer = train_subwords(CORPUS, "wordpiece", 100, lower=True)
    assert get_subwords(tokenizer, "Lowest jazz") == ["low", "##est", "[UNK]"]
    assert [tokenizer.pieces(ids) for ids in tokenizer.markers] == [["[CLS]"], ["[SEP]"]]
    assert pickle.loads(pickle.dumps(tokenizer)).vocabulary == tokenizer.vocabulary


def test_training_reports_invalid_input():
    with pytest.raises(UsageError, match="`vocab_size` must be at least 256"):
        train_subwords(CORPUS, "bpe", 255)
    with pytest.raises(DataError, match="no text"):
        train_subwords(["", " "], "wordpiece", 100)
    with pytest.warns(NlpcliWarning, match="smaller than `vocab_size`"):
        train_subwords(CORPUS, "bpe", 1000)


def test_spans_handle_normalizers_and_unknown_words():
    tokenizer = Subwords(formats.build_wordpiece_definition(SUBWORDS, lower=True, strip_accents=None))
    text = "İyi CAFE\u0301 zzcafe!上海 [UNK] 한 fi\xadn"
    assert get_subwords(tokenizer, text)[:7] == ["i", "##yi", "cafe", "[UNK]", "!", "上", "[UNK]"]
    expected = ["İ", "yi", "CAFE\u0301", "zzcafe", "!", "上", "海", "[UNK]", "한", "한", "한", "fi", "n"]
    assert get_span_texts(tokenizer, text) == expected


def test_spans_handle_sentencepiece():
    spacing = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    vocabulary = [[subword, -1.0] for subword in ("<unk>", "▁", "▁a", "b", "1", "2", "fi")]
    model = {"type": "Unigram", "unk_id": 0, "vocab": vocabulary}
    parts = {"normalizer": {"type": "NFKC"}, "pre_tokenizer": spacing, "decoder": spacing, "model": model}
    tokenizer = Subwords(json.dumps({"version": "1.0", "added_tokens": [], **parts}))
    text = "a上海b a½ﬁ a\x01 a"
    assert get_subwords(tokenizer, text) == [
        "▁a",
        "<unk>",
        "b",
        "▁a",
        "1",
        "<unk>",
        "2",
        "fi",
        "▁a",
        "<unk>",
        "▁a",
    ]
    assert get_span_texts(tokenizer, text) == ["a", "上海", "b", "a", "½", "½", "½", "ﬁ", "a", "\x01", "a"]


def test_nothing_is_padded_or_truncated():
    settings = json.loads(formats.build_wordpiece_definition(SUBWORDS, lower=True, strip_accents=None))
    settings["truncation"] = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    padding = {"direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
    settings["padding"] = {"strategy": {"Fixed": 8}, "pad_to_multiple_of": None, **padding}
    ids, offsets = Subwords(json.dumps(settings)).encode(["i i i", "", "!"])
    assert (list(ids), list(offsets)) == ([6, 6, 6, 10], [0, 3, 3, 4])


def test_definition_reads_vocabulary_directories(tmp_path):
    (tmp_path / "vocab.txt").write_text("\r\n".join(SUBWORDS), encoding="utf-8")
    assert get_subwords(Subwords(definition(str(tmp_path))), "Café") == ["cafe"]
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert get_subwords(Subwords(definition(str(tmp_path))), "Café") == ["[UNK]"]
    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(ModelError, match="has no tokenizer"):
        definition(str(tmp_path))
    (tmp_path / "vocab.json").write_text(
        json.dumps(json.loads(train_subwords(CORPUS, "bpe", 258).definition)["model"]["vocab"])
    )
    (tmp_path / "merges.txt").write_text("#version: 0.2\ne s\nes t\n")
    assert get_subwords(Subwords(definition(str(tmp_path))), "best") == ["b", "est"]


@pytest.mark.parametrize("name", ["brt", "missing.json", "models/missing.json", "./a/b", "/a/b"])
def test_mistyped_path_causes_no_download(name, monkeypatch):
    monkeypatch.delattr(hub, "fetch_file")
    with pytest.raises(UsageError, match="no tokenizer"):
        definition(name)


@pytest.mark.parametrize("text", ["", "[]", '{"model": {"type": "BPE"', '{"text": "x"}', "[" * 100_000])
def test_invalid_definition_is_rejected(text):
    with pytest.raises(ModelError, match=r"not a tokenizer\.json"):
        Subwords(text)


@pytest.mark.parametrize("change", [{"vocab": {"a": 10**9}}, {"dropout": 0.5}, {"merges": [["q", "zz"]]}])
def test_corrupt_model_is_rejected(change):
    settings = json.loads(train_subwords(CORPUS, "bpe", 256).definition)
    settings["model"] |= change
    with pytest.raises(ModelError, match=r"not a tokenizer\.json"):
        Subwords(json.dumps(settings))


def test_missing_unknown_token_raises_data_error():
    with pytest.raises(DataError, match="fails on this text"):
        Subwords(formats.build_wordpiece_definition(["a"], lower=False, strip_accents=None)).encode(["b"])
