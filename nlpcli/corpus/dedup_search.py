"""Finds the original of each duplicate text, by external sorts of digests and of MinHash band keys."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from nlpcli.corpus.kernels import minhash
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.disk_array import DiskArray, iterate_slices
from nlpcli.numeric.external_sort import SortedRuns
from nlpcli.numeric.types import BoolArray, Int32Array, Int64Array
from nlpcli.text import characters
from nlpcli.text.kernels.character_classes import CharacterClassifier

_SHINGLE_WIDTH = 5
# The minimum probability that two texts whose similarity equals the threshold share a band.
_MIN_RECALL = 0.99
# A text is compared with the first text of each bucket and this many predecessors, which keeps time linear.
_PREDECESSOR_COUNT = 2
_MAX_RUN_LENGTH = 2**21

_ROLES = (
    dict.fromkeys(characters.TERM_CHARACTERS, minhash.SINGLE)
    | dict.fromkeys(characters.LETTERS + characters.DIGITS, minhash.LETTER)
    | dict.fromkeys([*characters.MARKS, characters.EMOJI_TAIL], minhash.MARK)
)


def _classify_character(character: str) -> int:
    classes: Any = characters.PENN.classify_texts([character])
    role: int = _ROLES.get(classes.codes[classes.starts[0]], minhash.SEPARATOR)
    return role


_CLASSIFIER = CharacterClassifier(_classify_character)


class Sketches(NamedTuple):
    """The hashed `shingles` of a batch, each text's `offsets` into them, and the `band_keys`, by band."""

    shingles: NDArray[np.uint64]
    offsets: Int64Array
    band_keys: Int64Array


def compute_digests(texts: list[str]) -> Int64Array:
    """Return a 128-bit digest of each of `texts`, as a row of two integers."""
    digests = b"".join([sha256(text.encode()).digest() for text in texts])
    return np.frombuffer(digests, np.int64).reshape(-1, 4)[:, :2]


def select_band_width(threshold: float) -> int:
    """Return the widest band, which has the fewest false candidates, that finds the pairs at `threshold`."""
    length: int = minhash.SIGNATURE_LENGTH
    widths = range(length, 0, -1)
    return next((n for n in widths if (1 - threshold**n) ** (length // n) <= 1 - _MIN_RECALL), 1)


def compute_sketches(texts: list[str], band_width: int) -> Sketches:
    """Return the sketches of `texts`, with bands of `band_width` values. Case and punctuation are ignored."""
    kernel = select_simd_variant(minhash)
    texts = [text if text.isascii() else normalize("NFKC", text).casefold() for text in texts]
    roles = _CLASSIFIER.classify_texts(texts)
    shingles, offsets = kernel.hash_shingles(texts, roles.codes, roles.starts, _SHINGLE_WIDTH)
    return Sketches(shingles, offsets, kernel.compute_band_keys(shingles, offsets, band_width))


class DuplicateFinder:
    """Collects the digests and sketches of texts on disk, and sorts them within `budget`.

    A sort key has a text's index in its low bits and a hash in the others. Keys are therefore unique, and the
    texts of a bucket (those with equal hashes) are in input order.
    """

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._digests = DiskArray(np.int64), DiskArray(np.int64)
        self._shingles = DiskArray(np.uint64)
        self._offsets = DiskArray(np.int64, 1)
        self._bands: list[DiskArray] = []

    def __len__(self) -> int:
        return len(self._digests[0])

    def add_texts(self, digests: Int64Array, sketches: Sketches | None) -> None:
        """Add the next texts, by their `digests` and, to find near duplicates, their `sketches`."""
        for column, values in zip(self._digests, digests.T, strict=True):
            column.append(values)
        if sketches:
            self._offsets.append(sketches.offsets[1:] + self._shingles.append(sketches.shingles).start)
            self._bands = self._bands or [DiskArray(np.int64) for _ in sketches.band_keys]
            for column, values in zip(self._bands, sketches.band_keys, strict=True):
                column.append(values)

    def find_originals(self, threshold: float, reference_count: int) -> Int32Array:
        """Return for each text the index of the earlier, kept text that it duplicates, or else its own.

        Near duplicates have a Jaccard similarity of at least `threshold`. The first `reference_count` texts
        are never near duplicates of each other.
        """
        resident_bytes = len(self) * (14 if self._bands else 4)
        self._budget.warn_if_exceeded(resident_bytes, "the table of duplicates")
        self._budget = MemoryBudget(
            max(self._budget.available_bytes - resident_bytes, self._budget.available_bytes / 8)
        )
        originals = np.arange(len(self), dtype=np.int32)
        is_distinct = self._link_exact_copies(originals)
        if self._bands:
            offsets = np.asarray(self._offsets)
            is_distinct &= offsets[1:] > offsets[:-1]
            pairs = self._sort_keys(self._generate_pairs(is_distinct, reference_count))
            self._link_near_copies(originals, offsets, pairs, threshold)
            # An exact copy of a near duplicate has that one's original.
            for span in iterate_slices(len(self)):
                originals[span] = originals[originals[span]]
        return originals

    @property
    def _index_mask(self) -> int:
        return (1 << len(self).bit_length()) - 1

    @property
    def _run_length(self) -> int:
        return self._budget.count_fitting_items(96, _MAX_RUN_LENGTH)

    def _read_keys(self, hashes: DiskArray) -> Iterator[tuple[slice, Int64Array]]:
        for span in iterate_slices(len(self), self._run_length):
            yield span, np.asarray(hashes[span]) & ~self._index_mask | np.arange(span.start, span.stop)

    def _link_exact_copies(self, originals: Int32Array) -> BoolArray:
        """Set `originals` to the first text with the same digest, and return a mask of those first texts."""
        runs = SortedRuns(np.int64)
        for span, keys in self._read_keys(self._digests[0]):
            keys.sort()
            runs.add_run(keys, np.asarray(self._digests[1][span])[(keys & self._index_mask) - span.start])
        is_distinct = np.zeros(len(self), np.bool_)
        carried = np.zeros((2, 0), np.int64)
        for *columns, _ in runs.iterate_windows(self._budget):
            rows = np.concatenate([carried, np.array(columns)], axis=1)
            buckets, indices = rows[0] & ~self._index_mask, rows[0] & self._index_mask
            order = np.lexsort((indices, rows[1], buckets))
            rows, buckets, indices = rows[:, order], buckets[order], indices[order]
            is_first = _flag_changes(buckets) | _flag_changes(rows[1])
            originals[indices] = indices[is_first][is_first.cumsum() - 1]
            is_distinct[indices[is_first]] = True
            # The last bucket may continue in the next window.
            carried = rows[:, is_first & (buckets == buckets[-1])]
        return is_distinct

    def _sort_keys(self, blocks: Iterable[Int64Array]) -> Iterator[Int64Array]:
        """Yield the keys of `blocks` in ascending order, a window at a time."""
        runs = SortedRuns(np.int8)
        pending = [np.zeros(0, np.int64)]

        def write_run() -> None:
            keys = np.sort(np.concatenate(pending))
            keys = keys[_flag_changes(keys)]
            runs.add_run(keys, np.zeros(len(keys), np.int8))
            del pending[1:]

        pending_count = 0
        for block in blocks:
            pending.append(block)
            if (pending_count := pending_count + len(block)) >= self._run_length // 2:
                write_run()
                pending_count = 0
        write_run()
        return (np.sort(keys) for keys, _, _ in runs.iterate_windows(self._budget))

    def _generate_pairs(self, is_eligible: BoolArray, reference_count: int) -> Iterator[Int64Array]:
        """Yield `index << 32 | earlier_index` for eligible texts that share a bucket."""
        for band in self._bands:
            carried = np.zeros(0, np.int64)
            for window in self._sort_keys(keys[is_eligible[span]] for span, keys in self._read_keys(band)):
                keys = np.concatenate([carried, window])
                indices = keys & self._index_mask
                is_first = _flag_changes(keys & ~self._index_mask)
                firsts = np.flatnonzero(is_first)[is_first.cumsum() - 1]
                members = np.flatnonzero(~is_first & (indices >= reference_count))
                for distance in range(1, _PREDECESSOR_COUNT + 1):
                    yield indices[members] << 32 | indices[members - distance]
                    members = members[members - distance > firsts[members]]
                yield indices[members] << 32 | indices[firsts[members]]
                carried = np.union1d(keys[firsts[-1]], keys[firsts[-1] :][-_PREDECESSOR_COUNT:])

    def _link_near_copies(
        self, originals: Int32Array, offsets: Int64Array, pairs: Iterator[Int64Array], threshold: float
    ) -> None:
        """Verify the ascending `pairs`. A candidate that is a duplicate is replaced by its original."""

        def read_shingles(index: int) -> NDArray[np.uint64]:
            return self._shingles.read_slices([range(offsets.item(index), offsets.item(index + 1))])

        unpacked = (divmod(key, 2**32) for window in pairs for key in window[_flag_changes(window)].tolist())
        for index, group in groupby(unpacked, itemgetter(0)):
            shingles = read_shingles(index)
            for candidate in sorted({originals.item(earlier) for _, earlier in group}):
                if minhash.compute_similarity(shingles, read_shingles(candidate)) >= threshold:
                    originals[index] = candidate
                    break


def _flag_changes(values: Int64Array) -> BoolArray:
    """Return a mask of the `values` that differ from their predecessor, or have none."""
    is_changed = np.ones(len(values), np.bool_)
    is_changed[1:] = values[1:] != values[:-1]
    return is_changed
