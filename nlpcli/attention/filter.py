"""The `attend` filter: dispatches records of matrices and records of text."""

from dataclasses import dataclass
from typing import Any, Protocol

from nlpcli.attention.matrices import MatrixAttention
from nlpcli.attention.projections import Projections
from nlpcli.attention.selection import AttentionMaps, build_top_field, encode_array
from nlpcli.errors import UsageError
from nlpcli.records.batch import ABSENT, Batch, TextField, encode_json
from nlpcli.transformer.attention import Selector, select_indices
lazy from nlpcli.attention.texts import DEFAULT_MODEL, TextAttention


class AttentionReader(Protocol):
    """Computes a model's attention on text."""

    def compute_maps(
        self,
        batch: Batch,
        *,
        field: TextField | None,
        layer: Selector,
        head: Selector,
        words: bool,
        windowed: bool,
        explain: bool,
    ) -> list[AttentionMaps]:
        """Return the maps for `field` of `batch`, for each window if `windowed`.

        `layer`, `head`, `words` and `explain` are as for `compute_attention`.
        """


@dataclass
class Attend:
    """A filter that adds attention to a batch. The fields are the arguments of `compute_attention`."""

    model: str | None = None
    field: TextField | None = None
    layer: Selector | None = None
    head: Selector = "mean"
    words: bool = False
    long: str | None = None
    heads: int | None = None
    causal: bool = False
    weights: Projections | None = None
    top: int | None = None
    explain: bool = False
    reader: AttentionReader | None = None
    """Runs `model` on text. The default, created on first use, is the numpy implementation."""

    def __post_init__(self) -> None:
        self._text_option = _find_set_option(
            model=self.model, field=self.field, layer=self.layer, words=self.words, long=self.long
        )
        self._matrix_option = _find_set_option(heads=self.heads, causal=self.causal, weights=self.weights)
        if self._text_option and self._matrix_option:
            raise UsageError(
                f"{self._text_option} is for text, and {self._matrix_option} for matrices; omit one"
            )
        if self.explain and (self.words or isinstance(self.layer, str)):
            raise UsageError(
                "`explain` shows the subwords of one layer; omit `words`, and give `layer` an index"
            )
        weight_heads = self.weights.heads if self.weights else None
        if self.heads and weight_heads and self.heads != weight_heads:
            raise UsageError(f"`heads` is {self.heads}, but the weights are for {weight_heads}")
        self._heads = self.heads or weight_heads or 1

    def __call__(self, batch: Batch) -> Batch:
        maps = self.compute_maps(batch)
        outputs = list(map(self._build_outputs, maps))
        fields = dict.fromkeys(name for output in outputs for name in output)
        columns = {name: [output.get(name, ABSENT) for output in outputs] for name in fields}
        return batch.select_rows(record_maps.record for record_maps in maps).answer(columns)

    def compute_maps(self, batch: Batch, select_all: bool = False) -> list[AttentionMaps]:
        """Return the selected attention of `batch`, or that of every layer and head if `select_all`."""
        head = "all" if select_all else self.head
        if self._has_matrices(batch):
            if self._text_option:
                raise UsageError(f"{self._text_option} is for text, but the input holds matrices")
            maps = MatrixAttention(self._heads, self.causal, self.weights, head, self.explain).compute_maps(
                batch
            )
        elif self._matrix_option:
            hint = "; `head` selects one of a model's heads" if self.heads else ""
            raise UsageError(
                f'{self._matrix_option} is for records with "q", "k" and "v" or "x", not text{hint}'
            )
        else:
            layer = -1 if self.layer is None else self.layer
            maps = self._get_reader().compute_maps(
                batch,
                field=self.field,
                layer="all" if select_all else layer,
                head=head,
                words=self.words,
                windowed=self.long == "window",
                explain=self.explain,
            )
        return maps

    def compute_titled_maps(self, batch: Batch, select_all: bool = False) -> list[AttentionMaps]:
        """Like `compute_maps` for `batch` and `select_all`, with a title for each record."""
        maps = self.compute_maps(batch, select_all)
        records = batch.records()
        texts = batch.get_texts(self.field) if self.field else [record.get("text") for record in records]
        for record_maps in maps:
            record = records[record_maps.record]
            title = record_maps.title or texts[record_maps.record]
            if not isinstance(title, str) or "window" in record_maps.fields:
                title = (
                    " ".join(record_maps.queries)
                    if "pieces" in record_maps.fields
                    else f"record {record.get('id', '')}"
                )
            record_maps.title = title.strip()
        if select_all:
            # The page opens on the layer and head that are selected, so they must exist.
            select_indices(self.head, len(maps[0].heads), "head")
            select_indices(self.layer or 0, len(maps[0].layers), "layer")
        return maps

    def _get_reader(self) -> AttentionReader:
        if self.reader is None:
            self.reader = TextAttention(self.model or DEFAULT_MODEL)
        return self.reader

    def _has_matrices(self, batch: Batch) -> bool:
        if self.field:
            return False
        has_text = batch.has_field("text") or batch.has_field("tokens")
        if has_text and self._text_option:
            return False
        if not has_text:
            return bool(self._matrix_option) or any(map(batch.contains_field, ("q", "k", "x", "memory")))
        # Beside a text, "q" may be a question and "x" a coordinate.
        is_matrix = [
            any(encode_json(row.get(name))[1:].lstrip()[:1] == b"[" for name in "qx") for row in batch.rows
        ]
        return batch.require_uniform("q", is_matrix)

    def _build_outputs(self, maps: AttentionMaps) -> dict[str, Any]:
        weights = maps.weights[
            slice(None) if self.layer == "all" else 0, slice(None) if self.head == "all" else 0
        ]
        leading_fields = {name: maps.fields[name] for name in ("window", "pieces") if name in maps.fields}
        output = leading_fields | {"attention": encode_array(weights)} | maps.fields
        if self.top:
            output["top"] = build_top_field(weights, maps.keys, self.top)
        return output


def _find_set_option(**options: object) -> str | None:
    """Return the name of the first of `options` that is set, in backticks."""
    return next(
        (f"`{name}`" for name, value in options.items() if value is not None and value is not False), None
    )
