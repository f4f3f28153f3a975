"""A trained network in its stored form. Describing or converting one does not need torch."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nlpcli.arguments import FilePath, check_arguments
from nlpcli.errors import ModelError, UsageError
from nlpcli.neural.jobs import ClassificationModel, NeuralLanguageModel, TranslationModel
from nlpcli.neural.settings import ARCHITECTURES, Shape
from nlpcli.numeric.types import Float32Array
from nlpcli.records.batch import Label
from nlpcli.records.labels import format_label
from nlpcli.store import files
from nlpcli.store.serialized import Column, ComputedColumn, SerializedModel, to_json_numbers
from nlpcli.text.prep import PreprocessingConfig
from nlpcli.transformer.models import NetworkModel

CLASSIFIER, FINETUNED, LM, TRANSLATOR = "neural-classifier", "finetuned", "neural-lm", "translator"
TASKS = {CLASSIFIER: "classify", LM: "lm", TRANSLATOR: "translate"}

# Trained weights stay far below this. Above it, products may overflow.
_MAX_WEIGHT = 1e6
_WEIGHTS = "weights/"


@dataclass(repr=False, eq=False)
class NeuralModel(NetworkModel):
    """The weights and settings of a network that nlpcli trained. `kind` selects the subclass."""

    kind: str
    settings: dict[str, Any]
    """`shape` or a transformer's `config`; the `training` summary; and settings specific to the kind."""
    weights: dict[str, Float32Array]
    """Keyed by torch's parameter names, in the network's shapes or flattened to matrices."""
    words: list[str] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    tokenizer: str | None = None
    """The content of a tokenizer.json, for a model that reads raw text."""
    preprocessing: PreprocessingConfig | None = None
    name: str = "the model"
    checkpoint: str | None = None
    """The path of its training checkpoint, which is deleted once the model is saved."""

    def create_corruption_error(self, problem: str) -> ModelError:
        """Return the error that reports `problem` in this model."""
        return ModelError(f"{self.name}: corrupt model: {problem}")

    def get_setting(self, name: str, annotation: Any) -> Any:
        """Return the setting `name` as the type `annotation`, or raise ModelError."""
        try:
            return SerializedModel(self.kind, self.settings, {}, name=self.name).get_setting(name, annotation)
        except UsageError as error:
            raise self.create_corruption_error(str(error)) from None

    @property
    def shape(self) -> Shape:
        """The architecture and sizes of a network trained from scratch."""
        shape: Shape = self.get_setting("shape", Shape)
        if shape.arch not in ARCHITECTURES[TASKS[self.kind]]:
            raise self.create_corruption_error(f'there is no architecture "{shape.arch}"')
        return shape

    @check_arguments
    def save(self, path: FilePath) -> None:
        """Write the model to `path`, and delete the checkpoint of its training."""
        super().save(path)
        self.delete_checkpoint()

    def delete_checkpoint(self) -> None:
        """Delete the checkpoint of the model's training, if there is one."""
        if self.checkpoint:
            Path(self.checkpoint).unlink(missing_ok=True)
            self.checkpoint = None

    def summarize(self) -> dict[str, Any]:
        """Return the same as `get_details`."""
        return self.get_details()

    def get_details(self) -> dict[str, Any]:
        """Return the architecture, sizes, labels and training summary."""
        details = {
            "arch": self.get_setting("config", dict).get("model_type")
            if self.kind == FINETUNED
            else self.shape.arch,
            "parameters": sum(weight.size for weight in self.weights.values()),
            "vocabulary": len(self.words),
            "labels": self.labels,
        }
        return {name: value for name, value in details.items() if value} | self.get_setting("training", dict)

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return a table for each tensor, with a row for each index of its first axis; JSON if `as_text`."""
        tables: dict[str, dict[str, Column]] = {}
        if self.labels:
            tables["classes"] = {"label": list(self.labels)}
        if self.words:
            tables["words"] = {"word": list(self.words)}
        if self.tokenizer:
            tables["tokenizer"] = {"definition": [self.tokenizer]}
        for name, weight in self.weights.items():
            matrix = weight.reshape(len(weight) if weight.ndim > 1 else 1, -1)
            rows = ComputedColumn(len(matrix), partial(_encode_rows, matrix)) if as_text else matrix
            tables[_WEIGHTS + name] = {"values": rows}
        return SerializedModel(
            self.kind, self.settings, tables, self.preprocessing.to_header() if self.preprocessing else None
        )


class TrainedClassifier(NeuralModel, ClassificationModel):
    """A classifier that was trained from scratch or fine-tuned."""


class TrainedLanguageModel(NeuralModel, NeuralLanguageModel):
    """A language model that was trained from scratch. `apply` is `score`."""

    apply = NeuralLanguageModel.score  # type: ignore[assignment, has-type, unused-ignore]


class TrainedTranslator(NeuralModel, TranslationModel):
    """A translator that was trained from scratch."""


_CLASSES: dict[str, type[NeuralModel]] = {LM: TrainedLanguageModel, TRANSLATOR: TrainedTranslator}


def _encode_rows(matrix: Float32Array, first: int, last: int) -> list[msgspec.Raw]:
    return [msgspec.Raw(msgspec.json.encode(to_json_numbers(row))) for row in matrix[first:last]]


def deserialize(serialized: SerializedModel) -> NeuralModel:
    """Return the model in `serialized`, after validating it."""
    weights = {
        table.removeprefix(_WEIGHTS): serialized.get_array(table, "values", np.float32, (None, None))
        for table in serialized.tables
        if table.startswith(_WEIGHTS)
    }
    serialized.require_valid(weights, "it has no weights")
    max_weight = np.max([np.abs(weight).max(initial=0) for weight in weights.values()])
    serialized.require_valid(max_weight <= _MAX_WEIGHT, "a weight is not finite, or is far too large")
    labels = serialized.get_values("classes", "label", Label)
    min_label_count = 2 * (serialized.kind in (CLASSIFIER, FINETUNED))
    serialized.require_valid(
        min_label_count <= len(labels) == len(set(map(format_label, labels))), "its classes are not distinct"
    )
    definitions = serialized.get_values("tokenizer", "definition", str)
    reads_text = serialized.kind in (TRANSLATOR, FINETUNED)
    serialized.require_valid(
        len(definitions) == reads_text, "it needs one tokenizer" if reads_text else "it has a tokenizer"
    )
    preprocessing = (
        None
        if reads_text
        else PreprocessingConfig.from_header(serialized.preprocessing, PreprocessingConfig())
    )
    words = serialized.get_values("words", "word", str)
    return _CLASSES.get(serialized.kind, TrainedClassifier)(
        serialized.kind,
        serialized.settings,
        weights,
        words,
        labels,
        next(iter(definitions), None),
        preprocessing,
        serialized.name,
    )


def load(name: str, *kinds: str) -> NeuralModel:
    """Load the model file `name`, which must be of one of `kinds` if any are given, and check all of it."""
    return deserialize(files.load(name, *kinds, check_all=True))
