"""The language identifier."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Unpack
from unicodedata import normalize

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from nlpcli.arguments import Name, PositiveInt, check_arguments
from nlpcli.errors import UsageError
from nlpcli.langid.kernels import scoring
from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch, TextField
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.store.serialized import RaggedColumn, SerializedModel
from nlpcli.text.arguments import FieldArguments, open_text_input
from nlpcli.text.prep import to_name_tuple

KIND = "langid"
UNDETERMINED = "und"
MAX_CLASSES = 255
_DECIMALS = 4
_BATCH_BYTES = 2**18

type Prior = Annotated[float, Meta(ge=1e-6, le=1e6)]
type _Penalty = Annotated[int, Meta(ge=0, le=127)]


class ScoringSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How word scores are combined, in the unit of the weights, which is an eighth of a nat."""

    max_penalty: _Penalty = 60
    """The most that one word counts against a language."""
    max_name_penalty: _Penalty = 40
    """The same for a capitalized word that is not the first."""
    unknown_penalty: Annotated[int, Meta(ge=0, le=10_000)] = 90
    """The margin by which the unknown language must win."""
    unknown_bonus: Annotated[int, Meta(ge=0, le=100)] = 3
    """What the unknown language gains for each letter, since its model is of a lower order."""
    priors: dict[str, Prior] = {}
    """The relative frequency of a label, if that is not 1."""
    temperature: Annotated[float, Meta(ge=1, le=10_000)] = 18.0


def normalize_texts(texts: list[str]) -> list[str]:
    """Return `texts` in the Unicode normalization form that the model reads."""
    return list(map(partial(normalize, "NFKC"), texts))


class LanguageIdentifier(Model):
    """Identifies the language of texts. Create one with `train_language_identifier` or `load_model`.

    Args:
        labels: The label of each class: a language, optionally with a script, as in `sr-Latn`.
        buckets: The weights, from `training.estimate_weights`.
        settings: How word scores are combined.
    """

    def __init__(self, labels: list[str], buckets: RaggedColumn, settings: ScoringSettings) -> None:
        self._labels, self._buckets, self._settings = labels, buckets, settings
        self._class_languages = [re.sub(r"-[A-Z][a-z]{3}$", "", label) for label in labels]
        self.languages = sorted(set(self._class_languages))
        """The languages that the model knows."""
        priors = np.log([settings.priors.get(label, 1) for label in labels]) * settings.temperature
        self._priors = np.array([*priors, -settings.unknown_penalty], np.int32)
        self._scorer = select_simd_variant(scoring).Scorer(
            buckets.values, buckets.offsets, len(labels) + 1, settings
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageIdentifier, (self._labels, self._buckets, self._settings)

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        top: PositiveInt | None = None,
        languages: Name | Sequence[Name] | None = None,
        prefix: Name | None = None,
        **options: Unpack[FieldArguments],
    ) -> RecordStream:
        """Add `language` and `language_probability` to each record, as `nlpcli langid` does.

        Args:
            data: A path, texts or records.
            top: Add `languages`: at most this many, with their probabilities, best first.
            languages: The only candidates, as a list or separated by commas.
            prefix: A prefix for the names of the new fields.
            options: The `field` of the text, and the options for reading files.
        """
        source, text_options = open_text_input(data, options)
        candidates = self.languages if languages is None else self._resolve_languages(languages)
        transform = partial(self._identify_batch, text_options.field or "text", candidates, top)
        return RecordStream(source.replace(batch_bytes=_BATCH_BYTES), transform, prefix)

    def _resolve_languages(self, languages: str | Sequence[str]) -> list[str]:
        known = {language.lower(): language for language in self.languages}
        names = ",".join(to_name_tuple(languages if isinstance(languages, str) else tuple(languages)))
        requested = names.lower().replace(",", " ").split()
        for name in requested or [""]:
            if name not in known:
                raise UsageError(
                    f'`languages`: the model has no "{name}"; it has {", ".join(self.languages)}'
                )
        return sorted({known[name] for name in requested})

    def _compute_probabilities(self, texts: list[str], names: list[str]) -> NDArray[np.float32]:
        """Return a row for each of `texts`, with a column for each of `names`. The first is `und`."""
        column_by_name = {name: column for column, name in enumerate(names)}
        columns = np.array([*(column_by_name.get(name, -1) for name in self._class_languages), 0], np.int32)
        probabilities = np.zeros((len(texts), len(names)), np.float32)
        self._scorer.compute_probabilities(normalize_texts(texts), self._priors, columns, probabilities)
        return probabilities

    def _identify_batch(
        self, field: TextField, candidates: list[str], top: int | None, batch: Batch
    ) -> Batch:
        names = [UNDETERMINED, *candidates]
        probabilities = self._compute_probabilities(batch.get_texts(field), names)
        best = probabilities.argmax(axis=1)
        probabilities[:, 0] = 0
        columns: dict[str, list[Any]] = {
            "language": np.array(names, object)[best].tolist(),
            "language_probability": _round_values(probabilities[np.arange(len(best)), best]),
        }
        if top:
            ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
            rows = zip(
                ranks.tolist(), _round_values(np.take_along_axis(probabilities, ranks, 1)), strict=True
            )
            columns["languages"] = [
                {names[column]: value for column, value in zip(*row, strict=True) if value} for row in rows
            ]
        return batch.answer(columns)

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables, which do not depend on `as_text`."""
        tables: dict[str, Any] = {"classes": {"label": self._labels}, "buckets": {"entries": self._buckets}}
        return SerializedModel(KIND, msgspec.structs.asdict(self._settings), tables)

    def get_details(self) -> dict[str, Any]:
        """Return the model's languages."""
        return {"languages": self.languages}

    def summarize(self) -> dict[str, Any]:
        """Return the numbers of languages and of weights."""
        return {"languages": len(self.languages), "weights": len(self._buckets.values)}


def _round_values(values: NDArray[np.float32]) -> list[Any]:
    rounded: list[Any] = values.astype(np.float64).round(_DECIMALS).tolist()
    return rounded


def deserialize(model: SerializedModel) -> LanguageIdentifier:
    """Return the language identifier that `model` holds."""
    labels = model.get_values("classes", "label", str)
    buckets = model.get_ragged("buckets", "entries", np.uint32)
    model.require_valid(0 < len(labels) <= MAX_CLASSES, f"it has {len(labels)} classes")
    model.require_valid(len(buckets.values), "it has no weights")
    return LanguageIdentifier(labels, buckets, model.convert_settings(ScoringSettings))
