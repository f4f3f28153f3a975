from functools import cache

import pytest

from tests.neural import helpers


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The path of a model that has learned its tiny task."""

    @cache
    def get_model_path(task, arch):
        path = tmp_path_factory.mktemp("neural") / f"{arch}.nlp"
        helpers.train_model(task, arch, path)
        return path

    return get_model_path
