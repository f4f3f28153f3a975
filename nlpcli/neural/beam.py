"""Beam search over a batch of sentences. Each sentence's result is independent of the batch."""

import torch
from torch import Tensor

from nlpcli.neural.batches import END
from nlpcli.neural.translation_networks import EncoderDecoder


def run_beam_search(
    network: EncoderDecoder, sources: Tensor, limits: list[int], width: int
) -> list[list[int]]:
    """Return the ids with the best mean log probability under `network` for each row of `sources`.

    They end in END, unless truncated at their length in `limits`. A `width` of 1 is greedy.
    """
    device = sources.device
    memory, state = network.run_encoder(sources)
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in limits]
    sentences = list(range(len(limits)))
    totals = torch.zeros(len(limits), 1, device=device)
    prefixes = torch.full((len(limits), 1), END, device=device)
    while sentences:
        length, beam_count = prefixes.shape[1], totals.shape[1]
        hidden, state, _ = network.run_decoder(prefixes[:, -1:], memory, state)
        logprobs = network.lexicon.compute_logits(hidden[:, 0]).log_softmax(-1)
        vocabulary_size = logprobs.shape[1]
        # At most one candidate per beam is END, so twice the width leaves enough to continue.
        totals, choices = (
            (totals.view(-1, 1) + logprobs)
            .view(len(sentences), -1)
            .topk(min(2 * width, beam_count * vocabulary_size))
        )
        parents = (
            choices // vocabulary_size + beam_count * torch.arange(len(sentences), device=device)[:, None]
        )
        ids = choices % vocabulary_size

        ends = ids == END
        is_last = torch.tensor([limits[sentence] <= length for sentence in sentences], device=device)
        for row, rank in (ends | is_last[:, None])[:, :width].nonzero().tolist():
            hypothesis = [*prefixes[parents[row, rank], 1:].tolist(), int(ids[row, rank])]
            finished[sentences[row]].append((float(totals[row, rank]) / length, hypothesis))
        totals, ranks = totals.masked_fill(ends, -torch.inf).topk(min(width, totals.shape[1]))

        best_active_scores = (totals[:, 0] / length).tolist()
        active_rows = [
            row
            for row, sentence in enumerate(sentences)
            if length < limits[sentence]
            and (len(finished[sentence]) < width or max(finished[sentence])[0] < best_active_scores[row])
        ]
        rows = parents.gather(1, ranks)[active_rows].flatten()
        prefixes = torch.cat([prefixes[rows], ids.gather(1, ranks)[active_rows].view(-1, 1)], 1)
        state = [tensor[rows] for tensor in state]
        if len(active_rows) < len(sentences) or totals.shape[1] != beam_count:
            memory = [tensor[rows] for tensor in memory]
        totals, sentences = totals[active_rows], [sentences[row] for row in active_rows]
    return [max(hypotheses)[1] for hypotheses in finished]
