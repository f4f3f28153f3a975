"""The hyperparameters of the topic trainers."""

from typing import Annotated, Literal

import msgspec

from nlpcli.arguments import convert_argument
from nlpcli.topics.algorithms import ALGORITHMS

ITERATIONS = {name: entry.iterations for name, entry in ALGORITHMS.items()}
"""Each algorithm, with its default number of passes over the corpus."""
MAX_TOPICS = 4096
TOP_WORDS = 10
TOP_ANNOTATIONS = 5
CORRLDA_TOPICS = 50
MIN_PRIOR = 1e-6
MAX_PRIOR = 1e4
MIN_PERIOD, MAX_TIME = 1e-9, 1e19
CALENDAR_PERIODS = ("day", "week", "month", "quarter", "year", "decade")

type Algorithm = Literal["lda", "lda-vb", "plsa", "hdp", "ctm", "dtm", "slda", "corrlda"]
type Task = Literal["classify", "regress"]
type TopicCount = Annotated[int, msgspec.Meta(ge=1, le=MAX_TOPICS)]
type Prior = Annotated[float, msgspec.Meta(ge=MIN_PRIOR, le=MAX_PRIOR)] | None
type Period = (
    Literal["day", "week", "month", "quarter", "year", "decade"]
    | Annotated[float, msgspec.Meta(ge=MIN_PERIOD, le=MAX_TIME)]
)
_RANGES = {
    "algorithm": Algorithm,
    "topics": TopicCount,
    "max_topics": TopicCount,
    "alpha": Prior,
    "beta": Prior,
}


class Settings(msgspec.Struct, frozen=True):
    """The `algorithm` and its hyperparameters."""

    algorithm: str = "lda"
    topics: int = 20
    """For hdp, the number to start from."""
    iterations: int | None = None
    alpha: float | None = None
    """Each topic's prior count in a document; for hdp, their sum. None estimates it."""
    beta: float | None = None
    """Each term's prior count in a topic. None estimates it."""
    max_topics: int = 200
    """For hdp."""
    batch_size: int = 2000
    """For lda-vb, the documents in an update."""
    seed: int = 0
    keep_all: bool = False
    """Whether to keep stop words, numbers, and the least and most frequent terms."""
    label_field: str = "label"
    """For the supervised algorithms, the field that they predict."""
    task: Task = "regress"
    """For slda."""
    time_field: str = "time"
    """For dtm."""
    period: Period | None = None
    """For dtm, the length of a period. None selects it from the times."""

    def __post_init__(self) -> None:
        for name, annotation in _RANGES.items():
            convert_argument(name, getattr(self, name), annotation)

    @property
    def samples_tokens(self) -> bool:
        """Whether the algorithm samples a topic for each token, and so needs integer counts."""
        return ALGORITHMS[self.algorithm].samples_tokens

    @property
    def pass_count(self) -> int:
        """`iterations`, or the algorithm's default."""
        return self.iterations or ITERATIONS[self.algorithm]

    def replace(self, **changes: object) -> Settings:
        """Return a copy with `changes`."""
        return msgspec.structs.replace(self, **changes)


DEFAULTS = Settings()
