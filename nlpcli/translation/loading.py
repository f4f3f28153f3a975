"""Loads word aligners: trained ones in either encoding, and hand-written ones, which need only `links`."""

from typing import Annotated

import msgspec
import numpy as np

from nlpcli.numeric.strings import StringInterner
from nlpcli.numeric.types import FloatArray, IntArray
from nlpcli.store import files
from nlpcli.store.serialized import SerializedModel
from nlpcli.text.prep import PreprocessingConfig
from nlpcli.translation.inference import create_initial_jumps
from nlpcli.translation.lexicon import LinkCounts, SideVocabulary, pack_keys
from nlpcli.translation.model import DIRECTIONS, JUMP_NAMES, KIND, Aligner
from nlpcli.translation.settings import MAX_PRIOR, MIN_PRIOR, Algorithm
from nlpcli.translation.tokens import SIDES

_Prior = Annotated[float, msgspec.Meta(ge=MIN_PRIOR, le=MAX_PRIOR)]
# Within these, no product in the kernels leaves the range of float32.
_MAX_COUNT = 1e12
_MIN_UNIFORM_JUMP = 1e-12


def load_aligner(name: str) -> Aligner:
    """Load the aligner in the file `name`, or on stdin for `-`."""
    return deserialize(files.load(name, KIND))


def deserialize(serialized: SerializedModel) -> Aligner:
    """Validate `serialized`, and return its aligner."""
    algorithm = serialized.get_setting("algorithm", Algorithm, "hmm")
    links = serialized.get_array("links", "count", np.float32).astype(float)
    serialized.require_valid(((links > 0) & (links <= _MAX_COUNT)).all(), "a count of links is out of range")
    vocabularies, ids, occurrences = zip(
        *(_read_side(serialized, side, links) for side in SIDES), strict=True
    )
    preprocessing = PreprocessingConfig.from_header(serialized.preprocessing, PreprocessingConfig())
    serialized.require_valid(
        preprocessing.has_same_steps(
            PreprocessingConfig(preprocessing.tokenizer, preprocessing.keep_hyphens, preprocessing.lower)
        ),
        '"prep" has a step that removes or stems tokens',
    )
    counts = LinkCounts(pack_keys(*ids), links, occurrences)
    prior = serialized.get_setting("prior", _Prior, 0.1)
    return Aligner(
        algorithm,
        vocabularies,
        counts,
        prior,
        _read_jumps(serialized, algorithm),
        preprocessing,
        serialized.settings,
    )


def _read_side(
    serialized: SerializedModel, side: str, links: FloatArray
) -> tuple[SideVocabulary, IntArray, FloatArray]:
    words = serialized.get_strings(f"{side}_words", "word")
    occurrences = serialized.get_array(f"{side}_words", "count", np.float64)
    serialized.require_valid(
        ((occurrences >= 0) & (occurrences <= _MAX_COUNT)).all(), "a word's count is out of range"
    )
    if isinstance(serialized.get_column("links", side), np.ndarray):
        ids = serialized.get_array("links", side, np.int32)
        serialized.require_valid(((ids >= 0) & (ids < len(words))).all(), f"a link names no {side} word")
    else:
        vocabulary = StringInterner()
        vocabulary.add_strings(words)
        serialized.require_valid(len(vocabulary) == len(words), f"a {side} word is listed twice")
        ids = np.asarray(vocabulary.add_strings(serialized.get_strings("links", side)))
        unlisted = np.bincount(ids, links, len(vocabulary))[len(words) :]
        words, occurrences = vocabulary.to_table(), np.append(occurrences, unlisted)
    serialized.require_valid(len(words), f"it has no {side} words")
    return SideVocabulary(words), ids, occurrences


def _read_jumps(serialized: SerializedModel, algorithm: str) -> FloatArray:
    if algorithm == "ibm1" or not serialized.get_row_count("jumps"):
        return create_initial_jumps(algorithm)
    serialized.require_valid(
        serialized.get_values("jumps", "distance", int | str) == JUMP_NAMES, "its jumps have other distances"
    )
    jumps = np.array([serialized.get_array("jumps", direction, np.float32) for direction in DIRECTIONS])
    is_valid = ((jumps >= 0) & (jumps <= 1)).all() and (jumps[:, -1] >= _MIN_UNIFORM_JUMP).all()
    serialized.require_valid(is_valid, "the probability of a jump is out of range")
    return jumps
