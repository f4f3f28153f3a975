from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from nlpcli.embeddings.embed import EmbedFilter, open_embedder
from nlpcli.errors import DataError, ModelError, NlpcliWarning, UsageError
from nlpcli.records import Batch
from nlpcli.text.prep import TextOptions
from nlpcli.text.window_tokenizer import WindowTokenizer
from nlpcli.transformer.network import Transformer
from tests.attention import tiny
from tests.running import run_nlpcli, run_shell


@pytest.fixture
def bert(tmp_path):
    return tiny.write_checkpoint(tmp_path)


def compute_states(directory, text=tiny.SENTENCE, layer=-1):
    [ids] = WindowTokenizer(directory, tiny.POSITIONS).subwords.encode_lists([text], special=True)
    return dict(Transformer(directory).compute_hidden_states([ids], layer))[0]


def embed_record(model, record=None, per_token=False, words=False, **options):
    work = EmbedFilter(open_embedder(model, **options), per_token, words)
    return work(Batch.of([record or {"text": tiny.SENTENCE}])).records()[0]


def write_modules(directory, pooling, *kinds):
    modules = [{"type": "sentence_transformers.models.Transformer", "path": ""}]
    modules += [
        {"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in ("Pooling", *kinds)
    ]
    tiny.write_json(directory, "modules.json", modules)
    tiny.write_json(directory, "Pooling/config.json", pooling)


def test_a_model_without_pooling_config_is_mean_pooled(bert):
    records = run_nlpcli("embed -m", bert, stdin=f"{tiny.SENTENCE}\ncat\n").records
    expected = [compute_states(bert).mean(axis=0), compute_states(bert, "cat").mean(axis=0)]
    np.testing.assert_allclose([record["vector"] for record in records], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode_lasttoken": True}, lambda rows: rows[-1]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda rows: rows.sum(0) / 11**0.5),
        ({"pooling_mode": "weightedmean"}, lambda rows: np.arange(1, 12) @ rows / 66),
        ({"pooling_mode": ["mean", "cls"]}, lambda rows: [*rows.mean(0), *rows[0]]),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
            lambda rows: [*rows.max(0), *rows.mean(0)],
        ),
    ],
)
def test_pooling_follows_the_configuration(bert, config, pool):
    write_modules(bert, config)
    np.testing.assert_allclose(embed_record(bert)["vector"], pool(compute_states(bert)), atol=1e-5)


def test_dense_and_normalize_modules(bert):
    write_modules(bert, {"pooling_mode": "cls"}, "Dense", "Normalize")
    dense = {"in_features": 12, "out_features": 4, "activation_function": "torch.nn.modules.activation.Tanh"}
    tiny.write_json(bert, "Dense/config.json", dense)
    weight, bias = np.linspace(-1, 1, 48, dtype="f").reshape(4, 12), np.float32([1, 0, 0, -1])
    save_file({"linear.weight": weight, "linear.bias": bias}, Path(bert, "Dense", "model.safetensors"))
    expected = np.tanh(weight @ compute_states(bert)[0] + bias)
    np.testing.assert_allclose(embed_record(bert)["vector"], expected / np.linalg.norm(expected), atol=1e-5)


def test_a_default_prompt_and_lower_case(tmp_path):
    directory = tiny.write_checkpoint(tmp_path, "roberta")
    write_modules(directory, {})
    tiny.write_json(directory, "sentence_bert_config.json", {"do_lower_case": True})
    prompts = {"prompts": {"query": "Q: "}, "default_prompt_name": "query"}
    tiny.write_json(directory, "config_sentence_transformers.json", prompts)
    np.testing.assert_allclose(
        embed_record(directory, {"text": "CAT"})["vector"],
        compute_states(directory, "q: cat").mean(0),
        atol=1e-5,
    )


def test_an_unknown_module_is_rejected_and_never_imported(bert):
    tiny.write_json(bert, "modules.json", [{"type": "custom.Pooling", "path": ""}])
    with pytest.raises(ModelError, match=r"unknown module custom\.Pooling"):
        embed_record(bert)


def test_options_override_the_pooling_and_the_layer(bert):
    actual = run_nlpcli("embed --pooling max --layer 0 --normalize -m", bert, stdin=tiny.SENTENCE).record[
        "vector"
    ]
    expected = compute_states(bert, layer=0).max(axis=0)
    np.testing.assert_allclose(actual, expected / np.linalg.norm(expected), atol=1e-5)


def test_per_token_vectors_depend_on_their_context(bert):
    record, rows = embed_record(bert, per_token=True), compute_states(bert)
    assert record["pieces"][2] == record["pieces"][7] == "cat"
    np.testing.assert_allclose(record["vectors"], rows, atol=1e-6)
    assert abs(rows[2] - rows[7]).max() > 0.1
    record = embed_record(bert, per_token=True, words=True)
    assert record["pieces"] == ["The", "cat", "sat", ",", "then", "cats", "!"]
    np.testing.assert_allclose(record["vectors"][5], rows[7:9].mean(axis=0), atol=1e-6)


def test_long_text_is_never_silently_truncated(bert):
    write_modules(bert, {})
    tiny.write_json(bert, "sentence_bert_config.json", {"max_seq_length": 6})
    record = {"text": "the cat sat the cat"}
    first, second = compute_states(bert, "the cat"), compute_states(bert, "sat the cat")
    with pytest.warns(NlpcliWarning, match="several windows"):
        complete, each = embed_record(bert, record), embed_record(bert, record, per_token=True)
    np.testing.assert_allclose(complete["vector"], np.vstack([first, second]).mean(axis=0), atol=1e-5)
    assert each["pieces"] == ["[CLS]", *record["text"].split(), "[SEP]"]
    np.testing.assert_allclose(each["vectors"], np.vstack([first[:-1], second[1:]]), atol=1e-5)
    with pytest.warns(NlpcliWarning, match="truncated"):
        truncated = embed_record(bert, record, long="truncate")
    np.testing.assert_allclose(
        truncated["vector"], compute_states(bert, "the cat sat the").mean(axis=0), atol=1e-5
    )
    with pytest.raises(DataError, match=r"7 tokens, but .* at most 6"):
        embed_record(bert, record, long="refuse")


def test_empty_text_has_an_output(tmp_path):
    gpt2 = tiny.write_checkpoint(tmp_path, "gpt2")
    assert embed_record(gpt2, {"text": ""})["vector"] == [0] * tiny.WIDTH
    assert embed_record(gpt2, {"text": ""}, per_token=True, words=True)["vectors"] == []


def test_word_vectors_are_averaged_over_known_tokens(royals):
    result = run_nlpcli("embed -m", royals, stdin="The King, a woman.\nParis\nzzz\n")
    assert [record["known"] for record in result.records] == [2, 1, 0]
    assert [record["vector"] for record in result.records] == [[0.5, 0, 0.05], [0, 0, 2], [0, 0, 0]]
    assert "knows no word" in result.err


def test_word_vectors_for_each_token(royals):
    record = embed_record(royals, {"tokens": ["man", "zzz", "man"]}, per_token=True)
    assert record["vectors"] == [[0, 1, 0], None, [0, 1, 0]]


def test_an_option_for_the_other_kind_of_model_is_rejected(royals, bert):
    with pytest.raises(UsageError, match="`layer` is for transformers"):
        open_embedder(royals, layer=0)
    with pytest.raises(UsageError, match="`stem` is for word vectors"):
        open_embedder(bert, TextOptions(stem="english"))
    assert "--words" in run_nlpcli("embed --per-token --words -m", royals, code=2).err


def test_embed_feeds_linear_train(tmp_path):
    (tmp_path / "v.txt").write_text("good 1 0\ngreat 1 0.1\nbad 0 1\nawful 0.1 1\n")
    (tmp_path / "new.txt").write_text("great\nawful\n")
    records = [{"text": "so good", "label": "pos"}, {"text": "so bad", "label": "neg"}] * 3
    script = "nlpcli embed -m v.txt | nlpcli linear-train -o m.nlp >/dev/null"
    results = run_shell(
        f"{script} && nlpcli embed -m v.txt new.txt | nlpcli classify -m m.nlp", records, cwd=tmp_path
    )
    assert [record["prediction"] for record in results.records] == ["pos", "neg"]
