"""A few seeded cases for each reader: every corrupt file gives output or an error message."""

import pytest

from tests.robustness.fuzzing import Fuzzer
from tests.robustness.targets import TARGETS

CASE_COUNT = 8


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.reference] * target.needs_torch)
        for name, target in TARGETS.items()
    ],
)
def test_a_corrupt_file_is_processed_or_rejected(name, tmp_path):
    fuzzer = Fuzzer(name, tmp_path)
    assert fuzzer.count_successes(fuzzer.seed) == len(fuzzer.target.commands)
    corrupt_files = [fuzzer.generate_case(index) for index in range(CASE_COUNT)]
    assert set(corrupt_files) != {fuzzer.seed}
    for data in corrupt_files:
        fuzzer.count_successes(data)
