"""Decodes the links of sentence pairs. A very long pair is decoded in a sliding window."""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np

from nlpcli.numeric.types import IntArray
from nlpcli.translation.bitext import MAX_CELLS, Bitext
from nlpcli.translation.inference import LinkScorer
from nlpcli.translation.kernels import links as kernel
from nlpcli.translation.settings import DecodingConfig


def find_links(scorer: LinkScorer, bitext: Bitext, decoding: DecodingConfig) -> list[str]:
    """Return the links of each pair of `bitext`, as `0-0 1-2`, under `scorer` and `decoding`."""
    formatted = []
    for block in bitext.iterate_blocks():
        if block.cell_counts[0] > MAX_CELLS:
            links = np.concatenate(list(_decode_windows(scorer, block.sources, block.targets, decoding)))
            links = links[np.lexsort((links[:, 2], links[:, 1]))]
        else:
            links = _decode_block(scorer, block, decoding)
        formatted += kernel.format_links(links, len(block.source_lengths))
    return formatted


def _decode_block(scorer: LinkScorer, block: Bitext, decoding: DecodingConfig) -> IntArray:
    forward, reverse, _ = scorer.compute_posteriors(block)
    links: IntArray = kernel.select_links(
        forward, reverse, *block[2:], decoding.symmetrize, decoding.threshold
    )
    return links


def _decode_windows(
    scorer: LinkScorer, source: IntArray, target: IntArray, decoding: DecodingConfig
) -> Iterator[IntArray]:
    """Yield the links in the first 70% of each window. The next window starts at 55%, along those links."""
    # Columns of a link: 1 is the source, and 2 the target.
    long_side, short_side = (1, 2) if len(source) >= len(target) else (2, 1)
    start = np.zeros(3, np.int32)
    decoded_end = 0
    while True:
        remaining = np.array([0, len(source), len(target)]) - start
        fraction = min(1, sqrt(MAX_CELLS / (remaining[1] * remaining[2])))
        size = np.ceil(remaining * fraction).astype(int)
        stop = start + size
        window = Bitext.from_pair(source[start[1] : stop[1]], target[start[2] : stop[2]])
        links = _decode_block(scorer, window, decoding)
        is_last = stop[long_side] == max(len(source), len(target))
        commit_end = (
            stop[long_side] if is_last else max(decoded_end, start[long_side] + ceil(size[long_side] * 0.7))
        )
        shifted = links + start
        yield shifted[(decoded_end <= shifted[:, long_side]) & (shifted[:, long_side] < commit_end)]
        if is_last:
            return
        step = ceil(size[long_side] * 0.55)
        nearby = links[abs(links[:, long_side] - step) < size[long_side] / 8]
        slope = size[short_side] / size[long_side]
        drift = np.median(nearby[:, short_side] - slope * nearby[:, long_side]) if len(nearby) else 0
        start[long_side] += step
        start[short_side] += np.clip(int(slope * step + drift), 0, size[short_side] - 1)
        decoded_end = commit_end
