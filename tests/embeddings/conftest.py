import pytest

ROYALS = """\
king 1 1 0
queen 1 -1 0
man 0 1 0
woman 0 -1 0.1
Paris 0 0 2
well-known -1 0 0
nothing 0 0 0
"""


@pytest.fixture
def royals(tmp_path):
    """A GloVe file whose results can be computed manually."""
    path = tmp_path / "royals.txt"
    path.write_text(ROYALS)
    return str(path)
