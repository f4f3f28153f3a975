from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import MismatchError, UsageError
from nlpcli.records import Batch
from nlpcli.text import stages
from nlpcli.text.prep import BAG_OF_WORDS, GIVEN, PreprocessingConfig, TextOptions, parse_signature
from tests.running import SAMPLES, run_nlpcli, run_shell

TEXT = {"text": "The Owls were hunting, and owls hunt."}
WORDS = ["a", "b", "a b", "abcdefgh", "abcdefghi", "abcdefghj", "é", "上", "😀", "A"]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=9), min_size=1, max_size=5), st.integers(1, 4))
def test_bags_equal_reference_counts(documents, max_size):
    batch = Batch.of({"tokens": tokens} for tokens in documents)
    expected = [
        Counter(
            " ".join(tokens[start : start + size])
            for size in range(1, max_size + 1)
            for start in range(len(tokens) - size + 1)
        )
        for tokens in documents
    ]
    assert stages.bags(batch, TextOptions(ngrams=max_size, keep_case=True)).dicts() == expected


@given(st.lists(st.text(st.sampled_from("ab \0é😀"), max_size=40), min_size=1, max_size=5))
def test_encoded_tokens_round_trip(texts):
    coded = stages.read_sequences(
        Batch.of({"text": text} for text in texts), TextOptions(tokenizer="whitespace")
    )
    assert coded.to_lists() == [text.split() for text in texts]
    assert len(set(coded.words)) == len(coded.words)


def test_encoding_handles_large_vocabulary():
    words = [f"w{index:x}" * (1 + index % 3) for index in range(5000)] * 2
    coded = stages.read_sequences(Batch.of([{"text": " ".join(words)}]), TextOptions(tokenizer="whitespace"))
    assert (coded.to_lists(), len(coded.words)) == ([words], len(set(words)))


def test_signature_separates_token_steps_from_bag_steps():
    bag = BAG_OF_WORDS.replace(stem="english", ngrams=2)
    assert bag.format_signature(PreprocessingConfig()) == "penn+bow+lower+stem=english+ngrams=2"
    assert parse_signature(bag.format_signature(PreprocessingConfig())) == (PreprocessingConfig(), bag)


@pytest.mark.parametrize(
    "steps", ["", "--stem english --stopwords english", "--ngrams 2 --binary", "--keep-case"]
)
def test_equivalent_pipelines_train_identical_models(steps):
    reviews = (SAMPLES / "reviews-train.jsonl").read_bytes()
    pipelines = [
        f"nlpcli nb-train {steps}",
        f"nlpcli tokenize | nlpcli nb-train {steps}",
        f"nlpcli bow {steps} | nlpcli nb-train",
        f"nlpcli tokenize | nlpcli bow {steps} | nlpcli nb-train",
    ]
    if steps != "--keep-case":
        pipelines.append(f"nlpcli bow | nlpcli nb-train {steps}")
    assert len({run_shell(pipeline, stdin=reviews).stdout for pipeline in pipelines}) == 1


def test_a_model_applies_the_steps_that_its_input_lacks():
    model = BAG_OF_WORDS.replace(stem="english", stopwords="english")
    inputs = [TEXT, *(run_nlpcli(command, stdin=[TEXT]).record for command in ("tokenize --lower", "bow"))]
    inputs.append({"bow": {"Owls": 1, "owls": 1, "the": 1, "hunting": 2}})
    for record in inputs:
        assert stages.bags(Batch.of([record]), model=model).dicts() == [{"owl": 2, "hunt": 2}]


@pytest.mark.parametrize("signature", ["penn+lower+stem=english", "whitespace", "penn+stopwords=english"])
def test_model_rejects_irreversible_steps(signature):
    batch = Batch.of([{**TEXT, "tokens": ["owl"], "prep": signature}])
    with pytest.raises(MismatchError) as error:
        stages.bags(batch, model=BAG_OF_WORDS)
    assert signature in str(error.value)
    assert "penn+lower+bow" in str(error.value)
    assert stages.bags(batch, TextOptions(field="text"), BAG_OF_WORDS).dicts()[0]["owls"] == 2


def test_a_model_of_the_users_tokens_needs_a_tokenizer_for_text():
    with pytest.raises(MismatchError, match="`tokenizer`"):
        stages.read_sequences(Batch.of([TEXT]), model=PreprocessingConfig(GIVEN))
    assert (
        stages.read_sequences(
            Batch.of([TEXT]), TextOptions(tokenizer="whitespace"), PreprocessingConfig(GIVEN)
        ).words[3]
        == "hunting,"
    )


def test_an_option_that_the_model_lacks_is_an_error():
    with pytest.raises(UsageError, match="stem=english"):
        stages.read_sequences(Batch.of([TEXT]), TextOptions(stem="english"), PreprocessingConfig())


def test_model_accepts_only_tokenizers_of_its_unit():
    batch = Batch.of([TEXT])
    assert (
        stages.read_sequences(batch, TextOptions(tokenizer="whitespace"), PreprocessingConfig()).words[3]
        == "hunting,"
    )
    for option, trained in [("char", "penn"), ("gpt2", "penn"), ("penn", "char")]:
        with pytest.raises(UsageError, match=f"ask for {option}, but the model was trained on {trained}"):
            stages.read_sequences(batch, TextOptions(tokenizer=option), PreprocessingConfig(trained))


def test_bag_of_another_field_is_not_recomputed_from_text():
    batch = Batch.of([run_nlpcli("bow --field title", stdin=[{**TEXT, "title": "Night birds"}]).record])
    bigrams = BAG_OF_WORDS.replace(ngrams=2)
    assert stages.bags(batch, model=bigrams).dicts() == [{"night": 1, "birds": 1, "night birds": 1}]
    batch = batch.set_fields({"prep": ["penn+lower+bow"]})
    with pytest.raises(MismatchError, match='not made from "text"'):
        stages.bags(batch, model=bigrams)
    assert "night birds" in stages.bags(batch, TextOptions(field="title"), bigrams).dicts()[0]


def test_a_model_keeps_its_stop_word_file(tmp_path):
    (tmp_path / "stop+words").write_text("Good\n")
    records = [{"text": "good film", "label": "a"}, {"text": "bad", "label": "b"}]
    run_shell(
        "nlpcli tokenize --stopwords stop+words | nlpcli nb-train --ngrams 2 -o m",
        stdin=records,
        cwd=tmp_path,
    )
    (tmp_path / "stop+words").unlink()
    assert run_nlpcli("nb-classify -m m", stdin="good film", cwd=tmp_path).record["known"] == 1


def test_mixed_preprocessing_is_rejected():
    records = [{"tokens": ["a"], "prep": "penn", "label": 0}, {"tokens": ["b"], "prep": "char", "label": 1}]
    assert "mixes records" in run_nlpcli("nb-train", stdin=records, code=1).err
