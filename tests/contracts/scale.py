from tests.contracts import Case

CASES = [Case("merge", "other")]
