from tests.contracts import Case
from tests.contracts.topics import TEXTS

DATED = [record | {"time": 2000 + index} for index, record in enumerate(TEXTS)]
CTM = Case("topics-train --algorithm ctm --topics 2 --iterations 10", "trainer", TEXTS)
DTM = Case("topics-train --algorithm dtm --topics 2 --iterations 10", "trainer", DATED)

CASES = [DTM, Case("topics", "filter", TEXTS, adds=("topics",), model=CTM)]
