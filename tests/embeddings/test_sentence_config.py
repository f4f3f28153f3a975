"""Settings of sentence-transformers models, prompts, and `vector_model`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from nlpcli.embeddings.embed import EmbedFilter, open_embedder
from nlpcli.errors import DataError, ModelError, UsageError
from nlpcli.records import Batch
from nlpcli.records.vector_model import check_vector_model
from nlpcli.transformer import hub
from tests.attention import tiny
from tests.embeddings.test_embed import compute_states, embed_record, write_modules
from tests.running import run_nlpcli

MODEL_CONFIG = "config_sentence_transformers.json"
CAT = {"text": "cat"}


@pytest.fixture
def bert(tmp_path):
    return tiny.write_checkpoint(tmp_path)


@pytest.fixture
def e5(bert, tmp_path):
    return str(Path(bert).rename(tmp_path / "e5-small-v2"))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def embed_with_role(directory, role, text="cat"):
    return open_embedder(directory).vectors(Batch.of([{"text": text}]), role)[0]


@pytest.mark.parametrize("output_size", [12, 4])
def test_dense_adds_its_residual(bert, output_size):
    write_modules(bert, {"pooling_mode": "cls"}, "Dense")
    config = {"in_features": 12, "out_features": output_size, "bias": False, "use_residual": True}
    tiny.write_json(bert, "Dense/config.json", config)
    weight, projection = np.random.RandomState(0).normal(size=(2, output_size, 12)).astype("f")
    save_file({"linear.weight": weight, "residual.weight": projection}, Path(bert, "Dense/model.safetensors"))
    pooled = compute_states(bert)[0]
    residual = pooled if output_size == 12 else projection @ pooled
    assert_close(embed_record(bert)["vector"], np.tanh(weight @ pooled) + residual)


def test_truncate_dim_follows_the_modules(bert):
    write_modules(bert, {}, "Normalize")
    tiny.write_json(bert, MODEL_CONFIG, {"truncate_dim": 5})
    mean = compute_states(bert).mean(axis=0)
    assert_close(embed_record(bert)["vector"], (mean / np.linalg.norm(mean))[:5])


@pytest.mark.parametrize("kinds", [("Normalize", "Pooling"), ("Pooling", "Normalize")])
def test_token_normalization_applies_in_module_order(bert, kinds):
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]
    tiny.write_json(bert, "modules.json", modules)
    tiny.write_json(bert, "Pooling/config.json", {})
    tiny.write_json(bert, "Normalize/config.json", {"module_input_name": "token_embeddings"})
    rows = compute_states(bert)
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    assert_close(embed_record(bert)["vector"], (units if kinds[0] == "Normalize" else rows).mean(axis=0))
    assert_close(embed_record(bert, per_token=True)["vectors"], units)


@pytest.mark.parametrize(
    ("filename", "key", "value"),
    [
        (MODEL_CONFIG, "future_setting", 1),
        (MODEL_CONFIG, "model_type", "SparseEncoder"),
        ("sentence_bert_config.json", "transformer_task", "fill-mask"),
        ("sentence_roberta_config.json", "query_length", 32),
        ("Pooling/config.json", "pooling_mode_median_tokens", True),
        ("Normalize/config.json", "p", 1),
        ("Normalize/config.json", "module_output_name", "token_embeddings"),
    ],
)
def test_an_unsupported_setting_is_an_error(bert, filename, key, value):
    write_modules(bert, {}, "Normalize")
    tiny.write_json(bert, filename, {key: value})
    with pytest.raises(ModelError, match=key):
        embed_record(bert)


def test_named_prompts_follow_the_role_or_the_option(bert):
    write_modules(bert, {})
    tiny.write_json(bert, MODEL_CONFIG, {"prompts": {"query": "q! ", "document": "", "passage": "p! "}})
    for role, text in [("query", "q! cat"), ("document", "p! cat"), (None, "cat")]:
        assert_close(embed_with_role(bert, role), compute_states(bert, text).mean(axis=0))
    record = run_nlpcli("embed --prompt-name passage -m", bert, stdin="cat").record
    assert_close(record["vector"], compute_states(bert, "p! cat").mean(axis=0))
    with pytest.raises(UsageError, match=r"no prompt title \(has: query, document, passage"):
        embed_record(bert, prompt_name="title")


def test_pooling_can_exclude_the_prompt(bert):
    write_modules(bert, {"include_prompt": False, "pooling_mode": ["mean", "weightedmean"]})
    rows = compute_states(bert, "q! cat")[3:]
    assert_close(embed_record(bert, CAT, prompt="q! ")["vector"], [*rows.mean(axis=0), *([4, 5] @ rows / 9)])


def test_e5_gets_its_prefix_once(e5):
    query, passage = (compute_states(e5, f"{prefix}: cat").mean(axis=0) for prefix in ("query", "passage"))
    assert_close(embed_record(e5, CAT)["vector"], query)
    assert_close(embed_with_role(e5, "document"), passage)
    assert_close(embed_record(e5, CAT, prompt_name="document")["vector"], passage)
    assert_close(embed_record(e5, {"text": "passage: cat"})["vector"], passage)
    assert_close(embed_record(e5, CAT, prompt="")["vector"], compute_states(e5, "cat").mean(axis=0))


def test_an_alias_and_its_hub_name_have_one_vector_model(bert, monkeypatch):
    monkeypatch.setattr(hub, "fetch_file", lambda _, filename: Path(bert, filename))
    monkeypatch.setattr(
        hub,
        "fetch_optional_file",
        lambda _, filename: path if (path := Path(bert, filename)).exists() else None,
    )
    names = {embed_record(name)["vector_model"] for name in ("bert", "google-bert/bert-base-uncased")}
    assert names == {"google-bert/bert-base-uncased"}


def test_vector_model_identifies_content_and_options(bert, royals, tmp_path):
    name = embed_record(bert)["vector_model"]
    copy = str(shutil.copytree(bert, tmp_path / "copy"))
    check_vector_model(name, embed_record(copy, pooling="mean", layer=1)["vector_model"])
    other_names = [
        embed_record(bert, **options)["vector_model"] for options in ({"pooling": "cls"}, {"layer": 0})
    ]
    write_modules(copy, {}, "Normalize")
    other_names.append(embed_record(copy)["vector_model"])
    tiny.write_checkpoint(
        tmp_path, weights={key: 2 * value for key, value in tiny.create_tensors("bert").items()}
    )
    other_names += [embed_record(bert)["vector_model"], embed_record(royals, {"text": "man"})["vector_model"]]
    for other_name in other_names:
        with pytest.raises(DataError) as error:
            check_vector_model(name, other_name, ignore_scale=True)
        assert f"from {other_name}, but the model has vectors from {name};" in str(error.value)


def test_normalization_and_prompts_are_ignored_only_in_search(bert):
    name = embed_record(bert)["vector_model"]
    normalized = EmbedFilter(open_embedder(bert), normalize=True)(Batch.of([CAT])).records()[0]
    for record in (normalized, embed_record(bert, prompt="q ")):
        check_vector_model(name, record["vector_model"], ignore_scale=True)
        with pytest.raises(DataError):
            check_vector_model(name, record["vector_model"])


def test_neighbors_gives_each_side_its_prompt(e5, tmp_path):
    (tmp_path / "documents.jsonl").write_text('{"title": "cat"}\n')
    query, passage = (compute_states(e5, f"{prefix}: cat").mean(axis=0) for prefix in ("query", "passage"))
    cosine = query @ passage / np.linalg.norm(query) / np.linalg.norm(passage)
    arguments = ["-m", e5, "--among", str(tmp_path / "documents.jsonl")]
    for options, expected in [("", cosine), ("--prompt '' --among-prompt ''", 1)]:
        [hit] = run_nlpcli(f"neighbors -q cat --field title {options}", *arguments).record["hits"]
        assert hit["score"] == pytest.approx(expected, abs=1e-4)
