from tests.contracts import Case
from tests.contracts.topics import TEXTS

NUMBERS = [record | {"label": index % 2 + 0.5} for index, record in enumerate(TEXTS)]
ANNOTATED = [record | {"label": ["food" if index % 2 else "bird"]} for index, record in enumerate(TEXTS)]
SLDA = Case("topics-train --algorithm slda --topics 2", "trainer", NUMBERS)
CORRLDA = Case("topics-train --algorithm corrlda --topics 2 --iterations 50", "trainer", ANNOTATED)

CASES = [SLDA, CORRLDA, Case("topics --top 1", "filter", TEXTS, adds=("topics", "prediction"), model=CORRLDA)]
