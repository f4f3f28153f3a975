"""GloVe (Pennington et al., 2014): counts co-occurrences on disk, then fits their logarithms."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.embeddings.corpus import BOUNDARY, EmbeddingCorpus
from nlpcli.embeddings.hogwild import create_random_matrix, kernel, run_epochs
from nlpcli.embeddings.settings import EmbeddingSettings
from nlpcli.numeric.disk_array import DiskArray, iterate_slices
from nlpcli.numeric.types import Float32Array, Int32Array, Int64Array

PAIR_BATCH_SIZE = 2**21
CELLS_PER_JOB = 2**16
MAX_SHARDS = 1024

# A key is the lower of two rows times the number of words, plus the higher.
CELL = np.dtype([("key", np.int64), ("count", np.float32)])
Cells = NDArray[Any]


def train_glove(corpus: EmbeddingCorpus, settings: EmbeddingSettings, threads: int) -> Float32Array:
    """Return GloVe vectors for `corpus`, trained with `settings` on `threads` threads."""
    random = np.random.default_rng(settings.seed)
    size = len(corpus.words)
    vectors = create_random_matrix(2 * size, settings.dim, 0.5 / settings.dim, random).reshape(2, size, -1)
    biases = np.zeros((2, size, 3), np.float32)
    biases[:, :, 1:] = 1
    cell_array = DiskArray(CELL)
    for shard in count_cooccurrences(corpus, settings.window):
        cell_array.append(shard[random.permutation(len(shard))])

    def train_cells(segment: slice) -> None:
        cells: Cells = cell_array.read_slices([segment])
        pairs = np.column_stack(np.divmod(cells["key"], size)).astype(np.int32)
        kernel.train_glove(pairs, cells["count"].copy(), vectors, biases, settings.x_max, settings.alpha)

    jobs = list(iterate_slices(len(cell_array), CELLS_PER_JOB))
    epochs = ([jobs[index] for index in random.permutation(len(jobs))] for _ in range(settings.epochs))
    run_epochs(train_cells, epochs, len(jobs) * settings.epochs, threads)
    total: Float32Array = vectors[0] + vectors[1]
    return total


def count_cooccurrences(corpus: EmbeddingCorpus, window: int) -> Iterator[Cells]:
    """Yield each word pair of `corpus` within `window` once, with its sum of 1/distance, in shards."""
    shard_count = min(-(-len(corpus) * window // (2 * PAIR_BATCH_SIZE)), MAX_SHARDS)
    shards: list[list[slice]] = [[] for _ in range(shard_count)]
    cell_array = DiskArray(CELL)
    overlap = np.full(window, BOUNDARY, np.int32)
    for segment in iterate_slices(len(corpus), max(PAIR_BATCH_SIZE // window, 1)):
        # Drop the boundary that read_rows appends, because the next segment continues this one.
        rows = np.concatenate([overlap, corpus.read_rows([segment])[:-1]])
        overlap = rows[-window:]
        cells = _count_pairs(rows, window, len(corpus.words))
        shard_ids = _assign_shards(cells["key"], shard_count)
        offset = cell_array.append(cells[np.argsort(shard_ids, kind="stable")]).start
        sizes = np.bincount(shard_ids, minlength=shard_count)
        for shard, size, end in zip(shards, sizes, (offset + np.cumsum(sizes)).tolist(), strict=True):
            shard.append(slice(end - int(size), end))
    for shard in shards:
        shard_cells: Cells = cell_array.read_slices(shard)
        order = np.argsort(shard_cells["key"], kind="stable")
        yield _sum_by_key(shard_cells["key"][order], shard_cells["count"][order])


def _count_pairs(rows: Int32Array, window: int, size: int) -> Cells:
    """Count the pairs whose second word follows the first `window` of `rows`."""
    records = np.cumsum(rows == BOUNDARY)
    seconds = rows[window:].astype(np.int64)
    packed = []
    for distance in range(1, window + 1):
        firsts = rows[window - distance : -distance]
        is_same_record = (records[window - distance : -distance] == records[window:]) & (firsts != BOUNDARY)
        keys = np.minimum(firsts, seconds) * size + np.maximum(firsts, seconds)
        # With the distance in its low digits, a key needs no indirect sort.
        packed.append(keys[is_same_record] * window + (distance - 1))
    keys, distances = np.divmod(np.sort(np.concatenate(packed)), window)
    cells = _sum_by_key(keys, 1 / (distances + 1))
    # A pair of equal words counts in both directions, as any other pair does in its two cells.
    cells["count"][cells["key"] % (size + 1) == 0] *= 2
    return cells


def _sum_by_key(keys: Int64Array, counts: NDArray[Any]) -> Cells:
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    cells = np.empty(len(starts), CELL)
    cells["key"] = keys[starts]
    cells["count"] = np.add.reduceat(counts, starts, dtype=np.float64)
    return cells


def _assign_shards(keys: Int64Array, shards: int) -> NDArray[np.uint16]:
    """Hash `keys` to shards, so that each shard is an unbiased sample for SGD."""
    hashes = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)
    return (hashes % np.uint64(shards)).astype(np.uint16)
