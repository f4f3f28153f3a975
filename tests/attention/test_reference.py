"""Compares with transformers and sentence-transformers on real checkpoints."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from nlpcli.attention.texts import TextAttention
from nlpcli.embeddings.contextual import ContextualEmbedder
from nlpcli.records import Batch
from nlpcli.transformer import hub
from tests.attention import recording
from tests.running import SAMPLES, run_nlpcli

pytestmark = pytest.mark.reference

TEXTS = [
    "Our niece adored it! Unputdownable.",
    "Naïve café-goers in 上海 don't pay $3.50 🙂.",
    "She walked along the bank of the river, past the mill and the weir, until the light had gone. " * 6,
]


def test_the_recording_is_what_transformers_gives():
    recorded = load_file(recording.RECORDING)
    for name, values in recording.write_recording().items():
        np.testing.assert_allclose(recorded[name], values, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("alias", ["minilm", "bert", "distilbert", "roberta", "gpt2"])
def test_subwords_attention_and_hidden_states(alias):
    from transformers import AutoTokenizer

    name = hub.ALIASES[alias]
    actual = TextAttention(alias)
    tokenizer = AutoTokenizer.from_pretrained(name)
    sequences = tokenizer(TEXTS)["input_ids"]
    maps = actual.compute_maps(Batch.of({"text": text} for text in TEXTS), layer="all", head="all")
    layers = (0, actual.model.layers // 2, -1)
    states = {layer: dict(actual.model.compute_hidden_states(sequences, layer)) for layer in layers}
    for index, (attention, hidden) in enumerate(recording.run_transformers(name, sequences)):
        assert maps[index].queries == tokenizer.convert_ids_to_tokens(sequences[index])
        np.testing.assert_allclose(maps[index].weights, attention, rtol=0, atol=1e-4)
        for layer in layers:
            # GPT-2's states reach 3,000. Rounding puts torch's own float32 as far from its float64.
            capacity = max(1e-4, 2e-5 * abs(hidden[layer]).max()) if alias == "gpt2" else 1e-4
            np.testing.assert_allclose(states[layer][index], hidden[layer], rtol=0, atol=capacity)


def test_minilm_is_pooled_as_its_model_card_says():
    from transformers import AutoTokenizer

    name = hub.ALIASES["minilm"]
    texts = [*TEXTS, TEXTS[-1] * 3]
    sequences = AutoTokenizer.from_pretrained(name)(texts, truncation=True, max_length=256)["input_ids"]
    means = np.array([hidden[-1].mean(axis=0) for _, hidden in recording.run_transformers(name, sequences)])
    with pytest.warns(UserWarning, match="256 tokens"):
        actual = ContextualEmbedder(name, long="truncate").vectors(Batch.of({"text": text} for text in texts))
    np.testing.assert_allclose(actual, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-5)


def test_a_bank_by_a_river_differs_from_a_bank_with_money():
    texts = [
        "We fished from the bank of the river.",
        "Reeds grow on the muddy bank of the stream.",
        "She paid the money into the bank on Friday.",
    ]
    records = run_nlpcli("embed -m bert --per-token --words --normalize", stdin="\n".join(texts)).records
    river, stream, money = (np.array(record["vectors"][record["pieces"].index("bank")]) for record in records)
    assert river @ stream > river @ money + 0.2


def test_the_default_model_is_used_with_no_network_once_fetched(tmp_path):
    first = run_nlpcli("attend", stdin="The cat sat.").record
    assert first["pieces"] == ["[CLS]", "the", "cat", "sat", ".", "[SEP]"]
    assert run_nlpcli("attend", stdin="The cat sat.", env={"HF_HUB_OFFLINE": "1"}).record == first


def test_sentence_vectors_train_a_classifier(tmp_path):
    train, test = (
        run_nlpcli("embed", SAMPLES / f"reviews-{part}.jsonl").stdout for part in ("train", "test")
    )
    run_nlpcli("linear-train -o", tmp_path / "m.nlp", stdin=train)
    results = run_nlpcli("classify -m", tmp_path / "m.nlp", stdin=test).stdout
    assert run_nlpcli("eval labels", stdin=results).record["accuracy"] > 0.75
