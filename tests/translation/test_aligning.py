import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import ModelError
from nlpcli.records import Batch
from nlpcli.translation import loading
from nlpcli.translation.records import align
from nlpcli.translation.settings import ALGORITHMS, SYMMETRIZATIONS, AlignerConfig, DecodingConfig
from nlpcli.translation.tokens import pair_tokens
from nlpcli.translation.training import train
from tests.running import MODELS, SAMPLES, encode_jsonl, get_corpus_path, run_nlpcli, run_shell

PARALLEL = SAMPLES / "parallel.jsonl"
FIXTURE = MODELS / "aligner.nlp"


def parse_links(links):
    return {tuple(map(int, link.split("-"))) for link in links.split()}


def generate_pair(rng, length):
    """Return a word-for-word translation into another script, with the first two words swapped."""
    words = rng.sample(range(60), length) if length < 60 else rng.choices(range(60), k=length)
    order = [1, 0, *range(2, length)]
    return {
        "source_tokens": [chr(0x4E00 + word) for word in words],
        "target_tokens": [chr(0xAC00 + words[index]) for index in order],
        "gold": " ".join(f"{index}-{j}" for j, index in enumerate(order)),
    }


def train_synthetic_model(algorithm="hmm"):
    rng = random.Random(0)
    batch = Batch.of([generate_pair(rng, rng.randint(3, 9)) for _ in range(300)])
    return train([pair_tokens(batch)], AlignerConfig(algorithm))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_known_translation_is_recovered(algorithm):
    model, rng = train_synthetic_model(algorithm), random.Random(1)
    for record in align(model, Batch.of([generate_pair(rng, 7) for _ in range(20)])).records():
        assert parse_links(record["links"]) == parse_links(record["gold"])
    probable_pairs = {
        (source, target) for source, target, forward, *_ in model.iterate_entries() if forward > 0.9
    }
    assert probable_pairs == {(chr(0x4E00 + word), chr(0xAC00 + word)) for word in range(60)}


def test_a_pair_too_long_for_one_matrix_is_aligned_to_its_end():
    [record] = align(train_synthetic_model(), Batch.of([generate_pair(random.Random(2), 3000)])).records()
    predicted, gold = parse_links(record["links"]), parse_links(record["gold"])
    assert len(predicted & gold) > 0.99 * len(predicted | gold)


WORDS = st.lists(st.sampled_from(["the", "cat", "le", "chat", "zorblat", ".", "a b", "é"]), max_size=12)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4), st.sampled_from(SYMMETRIZATIONS))
def test_every_link_indexes_a_real_token_whatever_the_batch(sides, method):
    model = loading.load_aligner(str(FIXTURE))
    records = [{"source_tokens": source, "target_tokens": target} for source, target in sides]
    outputs = align(model, Batch.of(records), decoding=DecodingConfig(method)).records()
    for (source, target), record, output in zip(sides, records, outputs, strict=True):
        assert all(i < len(source) and j < len(target) for i, j in parse_links(output["links"]))
        assert align(model, Batch.of([record]), decoding=DecodingConfig(method)).records() == [output]


@pytest.mark.parametrize("name", ["aligner.nlp", "aligner.jsonl"])
def test_stored_model_gives_known_links(name):
    record = run_nlpcli("align -m", MODELS / name, stdin="The old cat sleeps ||| Le chat dort\n").record
    assert record["links"] == "0-0 2-1 3-2"
    assert record["source_tokens"] == ["The", "old", "cat", "sleeps"]


def test_an_empty_side_gives_no_links_and_old_links_become_the_reference():
    records = [{"source": "the cat", "target": "", "links": "0-0"}, {"source": "", "target": "", "links": ""}]
    outputs = run_nlpcli("align -m", FIXTURE, stdin=records).records
    assert [(output["links"], output["gold_links"]) for output in outputs] == [("", "0-0"), ("", "")]


def test_pharaoh_links_index_whitespace_separated_words():
    pair = "the cat, the dog. ||| le chat , le chien .\n"
    assert run_nlpcli("align -m", FIXTURE, stdin=pair).record["links"].endswith("3-3 4-4 5-5")
    assert run_nlpcli("align --to pharaoh -m", FIXTURE, stdin=pair).out.endswith("2-3 3-4 3-5\n")


def test_two_files_train_the_same_model_as_records(tmp_path):
    records = [json.loads(line) for line in PARALLEL.read_text().splitlines()]
    for side in ("source", "target"):
        (tmp_path / side).write_text("".join(record[side] + "\n" for record in records))
    assert (
        run_nlpcli("align-train source target", cwd=tmp_path).stdout
        == run_nlpcli("align-train", PARALLEL).stdout
    )


def test_the_lexicon_lists_probabilities_that_sum_to_one():
    rows = [line.split("\t") for line in run_nlpcli("export --to lexicon -m", FIXTURE).out.splitlines()]
    cat_rows = [row for row in rows if row[0] == "cat"]
    assert cat_rows[0][1] == "chat"
    assert sum(float(row[2]) for row in cat_rows) == pytest.approx(1, abs=1e-5)
    assert sum(float(row[3]) for row in rows if row[1] == "chat") == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("count", [-1, 0, 1e30])
def test_count_out_of_range_is_rejected(tmp_path, count):
    link = {"table": "links", "source": "a", "target": "b", "count": count}
    (tmp_path / "m.jsonl").write_bytes(encode_jsonl([{"nlpcli_model": "aligner"}, link]))
    with pytest.raises(ModelError, match="out of range"):
        loading.load_aligner(str(tmp_path / "m.jsonl"))


def test_scores_equal_a_hand_calculation():
    records = [
        {"gold": "0-0 1-1", "possible": "1-2", "links": "0-0 1-2 2-2"},
        {"gold": "0-0 1?1", "possible": "", "links": "1-1"},
    ]
    scores = run_nlpcli("eval links", stdin=records).record
    assert (scores["precision"], scores["recall"], scores["aer"]) == pytest.approx((3 / 4, 1 / 3, 1 - 4 / 7))
    assert run_nlpcli("eval links --gold gold", stdin=records).record["precision"] == 2 / 4
    assert "no link" in run_nlpcli("eval links", stdin=[{"gold": "0:0", "links": ""}], code=1).err


@pytest.mark.parametrize("sides", [("source", "target"), ("fr", "en")])
@pytest.mark.parametrize("gold", ["0-0 1-1 2-2", "0-0 1-1 2-2 3-3"], ids=["words", "tokens"])
def test_references_may_count_words_or_tokens(sides, gold):
    source, target = sides
    record = {source: "Yes, it works", target: "Oui, ça marche", "gold": gold, "links": "0-0 1-1 2-2 3-3"}
    record |= {
        f"{source}_tokens": ["Yes", ",", "it", "works"],
        f"{target}_tokens": ["Oui", ",", "ça", "marche"],
    }
    scores = run_nlpcli("eval links", stdin=[record]).record
    assert (scores["aer"], scores["predicted"]) == (0, len(gold.split()))


def test_error_rate_on_hansards_is_below_threshold(tmp_path):
    parts = [get_corpus_path(f"parallel/hansards_en_fr/{part}.jsonl.gz") for part in ("train", "dev", "test")]
    (tmp_path / "all.jsonl").write_bytes(b"".join(gzip.decompress(part.read_bytes()) for part in parts))
    run_nlpcli("align-train --tokenizer whitespace --lower all.jsonl -o m.nlp", cwd=tmp_path)
    assert (
        run_shell(f"nlpcli align -m m.nlp {parts[2]} | nlpcli eval links", cwd=tmp_path).record["aer"]
        <= 0.112
    )


def test_composed_and_decomposed_accents_are_one_word():
    batch = Batch.of([{"source": "window", "target": "fen\u00eatre fene\u0302tre"}])
    tokens = pair_tokens(batch)
    assert tokens.preprocessed[1].to_lists() == [["fen\u00eatre", "fen\u00eatre"]]
    assert tokens.verbatim[1].to_lists() == [["fen\u00eatre", "fene\u0302tre"]]


@pytest.mark.parametrize("sides", [("source", "target"), ("en", "fr")])
def test_user_values_under_output_names_are_preserved(sides):
    source, target = sides
    record = {source: "the cat", target: "le chat", f"{source}_tokens": 2, "links": ["http://a"]}
    output = run_nlpcli(
        f"align --source-field {source} --target-field {target} -m", FIXTURE, stdin=[record]
    ).record
    assert (output["links"], output[f"{source}_tokens"]) == ("0-0 1-1", ["the", "cat"])
    assert (output["original_links"], output[f"original_{source}_tokens"]) == (["http://a"], 2)
