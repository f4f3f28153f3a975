"""Custom numerical code, against torch's or against brute force."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.neural.settings import ARCHITECTURES, Shape

pytestmark = pytest.mark.reference


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_fused_loss_has_the_gradients_of_torchs(smoothing, torch):
    from nlpcli.neural.layers import TiedEmbedding

    lexicon, hidden = TiedEmbedding(7, 4), torch.randn(2, 3, 4, requires_grad=True)
    targets, inputs = torch.tensor([[1, 0, 6], [3, -1, -1]]), [hidden, *lexicon.parameters()]
    reference = torch.nn.functional.cross_entropy(
        lexicon.compute_logits(hidden).mT,
        targets,
        ignore_index=-1,
        reduction="sum",
        label_smoothing=smoothing,
    )
    actual = lexicon.compute_loss(hidden, targets, smoothing)
    torch.testing.assert_close(
        torch.autograd.grad(actual / 3, inputs), torch.autograd.grad(reference / 3, inputs)
    )
    torch.testing.assert_close(actual, -lexicon.compute_logprobs(hidden, targets).sum())


def test_dropout_drops_its_fraction_and_keeps_the_mean(torch):
    from nlpcli.neural.layers import Dropout

    dropped = Dropout(0.2)(torch.ones(1001, 99))
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_the_optimizer_is_torchs_adamw(torch):
    from nlpcli.neural.optimizer import AdamW

    actual, reference = (torch.ones(2, 2, requires_grad=True) for _ in range(2))
    own, other = AdamW({"w": actual}, 0.5), torch.optim.AdamW([reference], 0.1, (0.9, 0.98), weight_decay=0.5)
    for gradient in torch.randn(3, 2, 2):
        actual.grad, reference.grad = gradient.clone(), gradient.clone()
        own.update_weights(0.1)
        other.step()
    torch.testing.assert_close(actual, reference)


@pytest.mark.parametrize("arch", ARCHITECTURES["lm"])
def test_a_text_read_in_parts_is_read_the_same(arch, torch):
    from nlpcli.neural.lm_networks import build_network

    network, ids = build_network(Shape(arch, 8, 2, 2, window=4), 9).eval(), torch.randint(9, (2, 13))
    state, parts = [], []
    for part in ids.split([1, 7, 1, 4], 1):
        hidden, state = network.compute_hidden_states(part, state)
        parts.append(hidden)
    torch.testing.assert_close(torch.cat(parts, 1), network.compute_hidden_states(ids, [])[0])


@pytest.mark.parametrize("arch", ARCHITECTURES["translate"])
def test_a_wide_beam_finds_the_best_of_all_translations_and_a_narrow_one_is_greedy(arch, torch):
    from nlpcli.neural import beam, translation_networks

    network = translation_networks.build_network(Shape(arch, 8, 2, 2), 4).eval().requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(0, 0.5)
    sources, limits = [[1, 2, 3, 0], [3, 0], [2, 2, 0]], [3, 2, 3]
    batch = torch.tensor([source + [-1] * (4 - len(source)) for source in sources])
    widest, greedy = (beam.run_beam_search(network, batch, limits, width) for width in (64, 1))
    for source, limit, best, first in zip(sources, limits, widest, greedy, strict=True):

        def compute_logprobs(ids, source=source):
            return network.compute_logprobs(torch.tensor([source]), torch.tensor([ids]))[0]

        complete = [[*ids, 0] for size in range(limit) for ids in product((1, 2, 3), repeat=size)]
        truncated = map(list, product((1, 2, 3), repeat=limit))
        assert best == max([*complete, *truncated], key=lambda ids: compute_logprobs(ids).mean())
        assert first[-1] == 0 or len(first) == limit
        for index, token_id in enumerate(first):
            assert token_id == max(
                range(4), key=lambda number: compute_logprobs([*first[:index], number])[-1]
            )


@pytest.mark.parametrize(
    ("options", "odds"),
    [
        ({}, [1, 0, 4, 3, 2]),
        ({"temperature": 0.5}, [1, 0, 16, 9, 4]),
        ({"temperature": 1e-300}, [0, 0, 1, 0, 0]),
        ({"top_k": 3}, [0, 0, 4, 3, 2]),
        ({"top_p": 0.65}, [0, 0, 4, 3, 0]),
        ({"top_k": 2, "top_p": 0.5}, [0, 0, 1, 0, 0]),
    ],
)
def test_the_sampler_gives_each_token_its_fraction_of_even_draws(options, odds, torch):
    from nlpcli.neural.sampling import Sampler

    logits = torch.tensor([1.0, 0, 4, 3, 2]).log().expand(1000, -1)
    counts = Counter(Sampler(**options).select_tokens(logits, np.arange(1000) / 1000).tolist())
    assert [counts[token] for token in range(5)] == pytest.approx(1000 * np.array(odds) / sum(odds), abs=1.01)
    assert all(odds[token] for token in counts)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=9), st.sampled_from([0.01, 0.37, 0.71, 0.99]))
def test_top_p_keeps_the_fewest_tokens_that_reach_it_even_among_equals(levels, probability):
    import torch

    from nlpcli.neural.sampling import Sampler

    logits = torch.tensor(levels).float()
    drawn = Sampler(top_p=probability).select_tokens(logits.expand(500, -1), np.arange(500) / 500).unique()
    probabilities = logits.softmax(0)
    assert probabilities[drawn].sum() >= probability > probabilities[drawn].sum() - probabilities[drawn].min()
    assert sorted(levels)[-len(drawn) :] == sorted(logits[drawn].tolist())


@given(st.lists(st.integers(1, 30), max_size=40), st.integers(1, 60))
def test_batches_keep_to_their_budget_and_results_to_their_order(sizes, budget):
    from nlpcli.transformer.batching import map_by_length

    def check_batch(indices):
        assert len(indices) == 1 or len(indices) * max(sizes[index] for index in indices) <= budget
        return indices

    assert map_by_length(sizes, budget, check_batch) == list(range(len(sizes)))


@given(st.text())
def test_a_translators_subwords_encode_any_text(text):
    import unicodedata

    from nlpcli.neural.translator_tokenizer import TranslatorTokenizer

    tokens = TranslatorTokenizer.from_texts(["the cat", "the hat"])
    assert tokens.decode_ids(tokens.encode_texts([text])[0]) == " ".join(
        unicodedata.normalize("NFC", text).split()
    )
