import pytest

from tests.attention import tiny


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The directory of a tiny checkpoint of each kind."""
    parent = tmp_path_factory.mktemp("checkpoints")
    return {kind: tiny.write_checkpoint(parent, kind) for kind in tiny.CONFIGS}
