"""The M-steps of supervised and correspondence LDA: from topic frequencies to the response's weights."""

import numpy as np

from nlpcli.limits import MAX_FLOAT32_TABLE_VALUES, require_size
from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Float64Array, Int32Array
from nlpcli.topics.inference import compute_expected_counts
from nlpcli.topics.matrices import ThreadGroup, normalize_sums, pad_columns
from nlpcli.topics.response_chain import ResponseEstimator, ResponseKind

# The prior variance of a coefficient: in variances of the target, or in squared logits.
_NUMBER_PRIOR_VARIANCE, _CLASS_PRIOR_VARIANCE = 10.0, 25.0
# As a fraction of the target's variance. Without noise, no token could change its topic.
_MIN_NOISE_VARIANCE = 0.01
_CLASS_STEPS = 5
# Each annotation's prior count in a topic.
_ANNOTATION_PRIOR = 0.03


class NumberEstimator(ResponseEstimator):
    """Linear regression of the standardized `values` on `topic_count` topics."""

    kind = ResponseKind.NUMBER
    update_interval = 2

    def __init__(self, values: Float64Array, topic_count: int) -> None:
        self._values = values.astype(np.float32)
        super().__init__(np.arange(len(values) + 1), self._values.view(np.int32))
        self.weights = np.zeros((topic_count, 1))
        self.precision = 1.0

    def update_weights(self, frequencies: Float32Array) -> None:
        """Fit the coefficients and the noise to `frequencies`."""
        features = frequencies[:, : len(self.weights)].astype(np.float64)
        penalty = np.eye(len(self.weights)) / (self.precision * _NUMBER_PRIOR_VARIANCE)
        coefficients = np.linalg.solve(features.T @ features + penalty, self._values @ features)
        noise_variance = float(np.mean((self._values - features @ coefficients) ** 2))
        self.precision = 1 / max(noise_variance, _MIN_NOISE_VARIANCE)
        self.weights = coefficients[:, None]


class ClassEstimator(ResponseEstimator):
    """Softmax regression of `classes`, which are below `class_count`, on `topic_count` topics."""

    kind = ResponseKind.CLASS
    update_interval = 5

    def __init__(self, classes: Int32Array, class_count: int, topic_count: int) -> None:
        sizes = {"documents": len(classes), "classes": class_count}
        require_size(sizes, MAX_FLOAT32_TABLE_VALUES, "check `label_field`")
        super().__init__(np.arange(len(classes) + 1), classes)
        self.weights = np.zeros((topic_count, class_count))

    def update_weights(self, frequencies: Float32Array) -> None:
        """Improve the coefficients on `frequencies`, by Böhning's bound on the Hessian with momentum."""
        features = frequencies[:, : len(self.weights)]
        penalty = np.eye(len(self.weights)) / _CLASS_PRIOR_VARIANCE
        inverse_bound = np.linalg.inv(features.T @ features / 2 + penalty)
        point = self.weights
        for step in range(_CLASS_STEPS):
            errors = compute_softmax(features @ point.astype(np.float32))
            errors[np.arange(len(errors)), self.targets] -= 1
            weights = point - inverse_bound @ (features.T @ errors + point / _CLASS_PRIOR_VARIANCE)
            point = weights + step / (step + 3) * (weights - self.weights)
            self.weights = weights


class AnnotationEstimator(ResponseEstimator):
    """P(annotation | topic) for `topic_count` topics, from the documents' `rows` of `annotation_count`."""

    kind = ResponseKind.ANNOTATIONS
    update_interval = 2

    def __init__(self, rows: CsrMatrix, annotation_count: int, topic_count: int) -> None:
        sizes = {"annotations": annotation_count, "topics": topic_count}
        require_size(sizes, MAX_FLOAT32_TABLE_VALUES, "lower `topics`")
        super().__init__(rows.offsets, rows.columns)
        self._columns = rows.transpose(annotation_count).astype(np.float32)
        self.weights = np.full((topic_count, annotation_count), 1 / annotation_count)

    def update_weights(self, frequencies: Float32Array) -> None:
        """Divide each annotation among the topics, in proportion to `frequencies` times its probability."""
        weights = pad_columns(self.weights.T)
        counts = compute_expected_counts(self._columns, weights, frequencies, ThreadGroup())
        self.weights = normalize_sums(
            counts[:, : len(self.weights)].T + np.float64(_ANNOTATION_PRIOR), axis=1
        )
