import math
import random
from contextlib import suppress

import numpy as np
import pytest

from nlpcli.errors import ModelError
from nlpcli.numeric.strings import StringTable
from nlpcli.store.files import save
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging.models import deserialize, load
from tests.running import MODELS, encode_jsonl
from tests.tagging.helpers import KINDS, TAGS, TOKENS, compute_confidences, get_sample_tagger, train_kind

NEW_SENTENCES = [["Zorblat", "saw", "the", "dog", "."], ["ÉTÉ", "3-4", "singing"], *TOKENS[:3]]


@pytest.mark.parametrize("name", ["tagger.nlp", "tagger.jsonl"])
@pytest.mark.parametrize("kind", KINDS)
def test_both_encodings_give_the_same_outputs(tmp_path, kind, name):
    tagger = get_sample_tagger(kind)
    save(tagger, str(tmp_path / name))
    loaded = load(str(tmp_path / name))
    assert loaded.tag(NEW_SENTENCES) == tagger.tag(NEW_SENTENCES)
    assert (
        compute_confidences(loaded, NEW_SENTENCES).tolist()
        == compute_confidences(tagger, NEW_SENTENCES).tolist()
    )
    assert loaded.get_details() == tagger.get_details()


@pytest.mark.parametrize("encoding", ["nlp", "jsonl"])
@pytest.mark.parametrize(
    ("kind", "tags", "confidence"),
    [
        ("crf", "DT NN VBD DT NN", [0.9763, 0.8648, 0.7096, 0.827, 0.7538]),
        ("logistic", "DT NN VBD DT NN", [0.973, 0.8478, 0.6692, 0.8111, 0.7456]),
        ("hmm", "DT NN VBD DT NN", [0.9977, 0.9935, 0.9342, 0.9885, 0.8414]),
        ("unsupervised", "S1 S0 S2 S0 S2", [1.0, 0.5, 1.0, 1.0, 0.6666]),
    ],
)
def test_released_models_give_the_same_outputs(kind, tags, confidence, encoding):
    """The models were trained on `The dog saw a cat` and `A saw cut the logs`."""
    tagger, sentence = load(str(MODELS / f"tagger-{kind}.{encoding}")), ["The", "cat", "saw", "a", "saw"]
    assert tagger.tag([sentence]) == [tags.split()]
    assert compute_confidences(tagger, [sentence]) == pytest.approx(confidence, abs=1e-4)


def load_handwritten_model(tmp_path, *rows, **settings):
    settings = {"algorithm": "crf", "tags": ["A", "B"], "templates": ["lower[0]"], **settings}
    path = tmp_path / "handwritten.jsonl"
    path.write_bytes(encode_jsonl([{"nlpcli_model": "tagger", "settings": settings}, *rows]))
    return load(str(path))


FEATURE = {"table": "features", "template": "lower[0]", "values": ["x"], "weights": {"A": 2}}


def test_handwritten_crf_gives_exact_marginals(tmp_path):
    tagger = load_handwritten_model(tmp_path, FEATURE, {"table": "transitions", "from": "A", "to": {"B": 1}})
    assert tagger.tag([["X", "y"]]) == [["A", "B"]]
    total = math.exp(2) + math.exp(3) + 1 + 1
    expected = [(math.exp(2) + math.exp(3)) / total, (math.exp(3) + 1) / total]
    assert compute_confidences(tagger, [["X", "y"]]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("row", "settings", "message"),
    [
        ({"weights": {"C": 1}}, {}, "does not list: C"),
        ({"weights": {"A": 1e30}}, {}, "must hold numbers from"),
        ({"values": []}, {}, "does not match its template"),
        ({}, {"templates": ["lower[7]"]}, "is not a valid template"),
        ({}, {"templates": ["colour[0]"]}, "unknown attributes: colour"),
        ({}, {"tags": ["A", "A"]}, "different tags"),
        ({}, {"algorithm": "guess"}, "algorithm"),
    ],
)
def test_invalid_handwritten_model_raises_error(tmp_path, row, settings, message):
    with pytest.raises(ModelError, match=message):
        load_handwritten_model(tmp_path, FEATURE | row, **settings)


def corrupt_column(column, generator):
    if isinstance(column, StringTable):
        return StringTable.from_strings(generator.choices(["", "the", *column.tolist()[:3]], k=len(column)))
    if isinstance(column, list):
        return generator.choices(["<EDGE>", "NN", column[0]], k=len(column))
    column = column.copy()
    if column.dtype.kind == "f":
        bad_values = [np.nan, np.inf, -9999, 9999, 150, 0]
    else:
        bad_values = [0, 1, 40, np.iinfo(column.dtype).min, np.iinfo(column.dtype).max]
    column.flat[generator.choices(range(column.size), k=generator.choice([1, 5000]))] = generator.choice(
        bad_values
    )
    return generator.choice([column, column, column[::-1], column[:-1], column[..., None]])


@pytest.mark.parametrize("kind", ["crf", "hmm", "unsupervised"])
def test_corrupt_table_gives_an_error_or_valid_output(kind):
    original, generator, success_count = (
        train_kind(kind, TOKENS[:6], TAGS[:6]).serialize(False),
        random.Random(0),
        0,
    )
    for _ in range(150):
        stored = SerializedModel(
            original.kind,
            original.settings,
            original.tables,
            original.preprocessing,
            rows=original.get_header().rows,
        )
        table = generator.choice(list(stored.tables.values()))
        name = generator.choice(list(table))
        table[name] = corrupt_column(table[name], generator)
        with suppress(ModelError):
            tagger = deserialize(stored)
            assert np.isfinite(compute_confidences(tagger, NEW_SENTENCES)).all()
            assert list(map(len, tagger.tag(NEW_SENTENCES))) == list(map(len, NEW_SENTENCES))
            assert tagger.get_details()["tags"] == tagger.serialize(True).settings["tags"]
            success_count += 1
    assert 0 < success_count < 150
