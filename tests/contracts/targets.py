from tests.contracts import Case
from tests.contracts.classify import REVIEWS

NUMBERS = [
    {"label": 1, "prediction": 1.5},
    {"label": 4, "prediction": 3.0},
    {"label": 2.5, "prediction": 2.75},
]

RATINGS = [record | {"label": index / 2} for index, record in enumerate(REVIEWS)]
REGRESSOR = Case("linear-train --task regress", "trainer", RATINGS)

CASES = [
    REGRESSOR,
    Case("eval regression", "summary", NUMBERS, ("n", "r2", "rmse", "mae", "pearson", "spearman")),
]
