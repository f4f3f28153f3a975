"""The tag set of a model."""

from typing import Any, Literal, NamedTuple

from nlpcli.errors import DataError
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging.corpus import Corpus, Tag
from nlpcli.tagging.glossary import UNIVERSAL

MAX_TAGS = 4000
EDGE_NAME = "<EDGE>"
"""The name of the sentence boundary in a model's tables."""


class TagSet(NamedTuple):
    """The tags' `names`, in id order. If `numeric` is true, they are output as integers."""

    names: list[str]
    numeric: bool = False
    column: str | None = None
    """The tags' CoNLL-U column: xpos, upos, or None if it is unknown."""

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> TagSet:
        """Return the validated tag set of `corpus`."""
        names = corpus.tags.values
        column = corpus.tagset or ("upos" if set(names) <= UNIVERSAL.keys() else None)
        return cls(names, corpus.numeric_tags, column).validate_names()

    def validate_names(self) -> TagSet:
        """Return the tag set, or raise DataError if a tagger cannot be trained on it."""
        if not self.names:
            raise DataError("no tags to train on")
        if self.names == ["_"]:
            raise DataError("every tag is _, which marks a missing tag; is that the column of tags?")
        if len(self.names) > MAX_TAGS:
            raise DataError(
                f"{len(self.names)} different tags, and the limit is {MAX_TAGS}; is that the column of tags?"
            )
        if EDGE_NAME in self.names:
            raise DataError(f"the tag {EDGE_NAME} is reserved for sentence boundaries; rename it")
        return self

    @property
    def names_with_edge(self) -> list[str]:
        """The names, followed by that of the sentence boundary."""
        return [*self.names, EDGE_NAME]

    @property
    def labels(self) -> list[Tag]:
        """The tags as output values, with the JSON type of the training data."""
        return list(map(int, self.names)) if self.numeric else list(self.names)

    def read_tag_ids(self, stored: SerializedModel, table: str, column: str) -> list[int]:
        """Return the ids of the tag names in `column` of `table` in `stored`."""
        tag_ids = {name: tag_id for tag_id, name in enumerate(self.names_with_edge)}
        names = stored.get_values(table, column, str)
        stored.require_valid(set(names) <= tag_ids.keys(), f'"{column}" has a tag that "tags" does not list')
        return [tag_ids[name] for name in names]

    def to_settings(self) -> dict[str, Any]:
        """Return the tag set's keys in a model header."""
        return {"tagset": self.column, "tags": self.labels}

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> TagSet:
        """Read the tag set from the header of `stored`."""
        labels = stored.get_setting("tags", list[Tag])
        names = list(map(str, labels))
        is_valid = 0 < len(names) == len(set(names) - {EDGE_NAME}) <= MAX_TAGS
        stored.require_valid(is_valid, f'"tags" must list from 1 to {MAX_TAGS} different tags')
        column = stored.get_setting("tagset", Literal["xpos", "upos"] | None, None)
        return cls(names, all(isinstance(label, int) for label in labels), column)
