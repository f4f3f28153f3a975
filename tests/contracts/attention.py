from tests.contracts import Case

MATRICES = [
    {"q": [[1, 0], [0, 2]], "k": [[1, 0], [0, 1], [1, 1]], "v": [[1, 2], [3, 4], [5, 6]]},
    {"x": [[1, 0], [0.5, 0.5], [0, 1]], "mask": [1, 1, 0]},
    {"x": [[1, 0]], "memory": [[2, 1], [1, 2]]},
]

CASES = [Case("attend --top 1", "filter", MATRICES, adds=("attention", "output", "top"))]
