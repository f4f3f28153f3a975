import json
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from nlpcli.attention.filter import Attend
from nlpcli.attention.projections import read_projections
from nlpcli.errors import DataError, ModelError, UsageError
from nlpcli.records import Batch
from tests.running import run_nlpcli

GIVEN = {"q": [[1, 0], [0, 2]], "k": [[1, 0], [0, 1], [1, 1]], "v": [[1, 2], [3, 4], [5, 6]]}
RANDOM = np.random.default_rng(0)
X, MEMORY = RANDOM.normal(size=(3, 4)), RANDOM.normal(size=(5, 4))
WQ, WK, WV, WO = RANDOM.normal(size=(4, 4, 4))
BIASES = RANDOM.normal(size=(4, 4))


def run_attend(record, **options):
    plain = {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in record.items()
    }
    return Attend(**options)(Batch.of([plain])).records()[0]


def compute_reference(q, k, v, heads, allowed=lambda query, key: True):
    weights, outputs = [], []
    for q_part, k_part, v_part in zip(*(np.hsplit(matrix, heads) for matrix in (q, k, v)), strict=True):
        rows = []
        for i, query in enumerate(q_part):
            row = [
                allowed(i, j) * math.exp(query @ key / math.sqrt(len(key))) for j, key in enumerate(k_part)
            ]
            rows.append([probability / sum(row) for probability in row])
        weights.append(rows)
        outputs.append(np.array(rows) @ v_part)
    return np.array(weights), np.hstack(outputs)


def write_weights(tmp_path, **entries):
    path = tmp_path / "weights.json"
    path.write_text(json.dumps(entries, default=np.ndarray.tolist, indent=2))
    return str(path)


def test_the_worked_example():
    record = run_nlpcli("attend", stdin=[GIVEN]).record
    expected = [[0.401112, 0.197776, 0.401112], [0.108383, 0.445808, 0.445808]]
    np.testing.assert_allclose(record["attention"], expected, atol=1e-6)
    np.testing.assert_allclose(record["output"], [[3, 4], [3.67485, 4.67485]], atol=1e-6)


@given(*[st.integers(1, 5)] * 5, st.booleans(), st.integers(0, 99))
def test_any_shapes_agree_with_the_formula(queries, keys, heads, width, value_width, causal, seed):
    random = np.random.default_rng(seed)
    shapes = (queries, heads * width), (keys, heads * width), (keys, heads * value_width)
    q, k, v = (random.normal(size=shape) for shape in shapes)
    mask = random.random((queries, keys)) < 0.7
    mask[:, 0] = True
    record = run_attend({"q": q, "k": k, "v": v, "mask": mask}, heads=heads, causal=causal, head="all")
    weights, output = compute_reference(q, k, v, heads, lambda i, j: mask[i, j] and (j <= i or not causal))
    np.testing.assert_allclose(record["attention"], weights, atol=1e-12)
    np.testing.assert_allclose(record["output"], output, atol=1e-12)


def test_heads_are_selected_or_averaged():
    weights, _ = compute_reference(X, X, X, 2)
    for head, expected in (("mean", weights.mean(axis=0)), (1, weights[1]), (-2, weights[0])):
        np.testing.assert_allclose(run_attend({"x": X}, heads=2, head=head)["attention"], expected)


def test_a_mask_of_keys_hides_them_from_every_query():
    record = run_attend(GIVEN | {"mask": [True, False, 1]}, top=3)
    assert [row[1] for row in record["attention"]] == [0, 0]
    assert [[hit["index"] for hit in row] for row in record["top"]] == [[0, 2], [2, 0]]


def test_huge_scores_stay_finite():
    assert run_attend({"x": [[1e100, 0], [0, 1e100]]})["attention"] == [[1, 0], [0, 1]]


def test_cross_attention_with_projections_reports_intermediate_matrices(tmp_path):
    path = write_weights(tmp_path, W_Q=WQ, wk=WK, value=WV, wo=WO, bq=BIASES[0], o_bias=BIASES[3])
    given = {"x": X.tolist(), "memory": MEMORY.tolist()}
    record = run_nlpcli("attend --heads 2 --head all --explain --weights", path, stdin=[given]).record
    q, k, v = X @ WQ + BIASES[0], MEMORY @ WK, MEMORY @ WV
    weights, output = compute_reference(q, k, v, 2)
    expected = {"q": q, "k": k, "v": v, "attention": weights, "output": output @ WO + BIASES[3]}
    for name, matrix in expected.items():
        np.testing.assert_allclose(record[name], matrix, err_msg=name)
    np.testing.assert_allclose(record["scores"][1], q[:, 2:] @ k[:, 2:].T / math.sqrt(2))


def test_projections_for_each_head_and_torchs_state_mean_the_same(tmp_path):
    weights, output = compute_reference(X @ WQ + BIASES[0], X @ WK + BIASES[1], X @ WV + BIASES[2], 2)
    each = {f"w{role}": np.hsplit(matrix, 2) for role, matrix in zip("qkv", (WQ, WK, WV), strict=True)}
    each |= {f"b{role}": bias for role, bias in zip("qkvo", BIASES, strict=True)}
    state = {"in_proj_weight": np.vstack([WQ.T, WK.T, WV.T]), "in_proj_bias": BIASES[:3].ravel()}
    state |= {"out_proj.weight": WO.T, "out_proj.bias": BIASES[3]}
    save_file(
        {name: tensor.copy(order="C") for name, tensor in state.items()}, tmp_path / "torch.safetensors"
    )
    for path, heads in ((write_weights(tmp_path, **each, wo=WO), None), (tmp_path / "torch.safetensors", 2)):
        record = run_attend({"x": X}, weights=read_projections(str(path)), heads=heads)
        np.testing.assert_allclose(record["attention"], weights.mean(axis=0))
        np.testing.assert_allclose(record["output"], output @ WO + BIASES[3])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"q": [[1, 2, 3]]}, {}, "q is 1x3 and k is 3x2"),
        ({"v": [[1]]}, {}, "k is 3x2 and v is 1x1"),
        ({}, {"heads": 3}, "q is 2x2, and its columns do not divide into 3 heads"),
        ({"k": [[1, 2], [3]]}, {}, 'row 1 of "k" has 1 values, and row 0 has 2'),
        ({"q": []}, {}, '"q" is empty'),
        ({"q": [[1, "2"]]}, {}, '"q"[0][1]: expected float'),
        ({"mask": [1, 1]}, {}, "mask is 2 and the attention is 2x3"),
        ({"mask": [0, -1e9, 0]}, {}, "takes 1 or true"),
        ({"mask": [0, 1, 1]}, {"causal": True}, "hides every key from query 0"),
        ({"q": [[1e308, 1e308]], "k": [[9, 9]] * 3}, {}, "overflow"),
        ({"q": [[1]] * 9000, "k": [[1]] * 9000, "v": [[1]] * 9000}, {}, "over the limit"),
    ],
)
def test_bad_matrices_are_reported(change, options, message):
    with pytest.raises(DataError, match=re.escape(message)):
        run_attend(GIVEN | change, **options)


def test_shapes_that_do_not_fit_the_projections_are_reported(tmp_path):
    projections = read_projections(write_weights(tmp_path, wq=WQ, wk=WK, wv=WV))
    with pytest.raises(DataError, match="memory is 1x2 and wk is 4x4"):
        run_attend({"x": X, "memory": [[1, 2]]}, weights=projections)
    with pytest.raises(DataError, match="x is 3x4 and memory is 1x2"):
        run_attend({"x": X, "memory": [[1, 2]]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wv": None}, '"wv" must be a matrix'),
        ({"wx": WO}, '"wx" is not a projection'),
        ({"query": WQ}, "given twice"),
        ({"bo": BIASES[0]}, "no wo"),
        ({"bq": [1]}, "wq is 4x4, but bq has 1"),
        ({"wq": [[1], [1, 2]]}, "differ in length"),
        ({"wq": np.hsplit(WQ, 2), "heads": 4}, "number of heads"),
    ],
)
def test_bad_projections_are_reported(tmp_path, change, message):
    with pytest.raises(ModelError, match=message):
        read_projections(write_weights(tmp_path, **{"wq": WQ, "wk": WK, "wv": WV} | change))


@pytest.mark.parametrize(
    ("record", "options"),
    [
        (GIVEN, {"layer": 0}),
        (GIVEN, {"model": "bert"}),
        (GIVEN, {"head": 1}),
        ({"text": "a"}, {"causal": True}),
        ({"text": "a"}, {"heads": 2}),
        ({"text": "a"}, {"explain": True, "layer": "all"}),
    ],
)
def test_an_option_that_does_not_apply_is_rejected(record, options):
    with pytest.raises(UsageError):
        run_attend(record, **options)
