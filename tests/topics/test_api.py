"""The Python API for topic models."""

import pytest

import nlpcli
from tests.running import MODELS, SAMPLES, run_nlpcli

PATH = SAMPLES / "search" / "documents.jsonl"


def test_the_api_equals_the_commands(tmp_path):
    path, records = tmp_path / "command.nlp", list(nlpcli.read_records(PATH))
    run_nlpcli("topics-train -k 3 --iterations 20 --seed 1 -o", path, PATH)
    model = nlpcli.train_topic_model(records, topics=3, iterations=20, seed=1)
    model.save(tmp_path / "api.nlp")
    assert (tmp_path / "api.nlp").read_bytes() == path.read_bytes()
    assert model.describe() == nlpcli.load_model(path).describe()
    assert repr(model).startswith("<TopicModel topics=3 ")
    assert model.list_topics(top=2) == run_nlpcli("topics --list --top 2 -m", path).records
    assert list(model.apply(["Owls hunt."])) == run_nlpcli("topics -m", path, stdin="Owls hunt.").records
    expected = run_nlpcli("eval topics -m", path, PATH).record
    assert nlpcli.evaluate_records(records, "topics", model=model) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algorithm": "nmf"}, "`algorithm`.*lda-vb"),
        ({"topics": 0}, "`topics`"),
        ({"alpha": float("nan")}, "`alpha`"),
        ({"batch_size": 5}, '`batch_size` is for `algorithm="lda-vb"`'),
        ({"algorithm": "hdp", "topics": 9, "max_topics": 5}, "`topics` is above `max_topics=5`"),
    ],
)
def test_errors_name_the_parameter(arguments, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        nlpcli.train_topic_model(["owl"], **arguments)


def test_evaluation_rejects_another_kind_of_model():
    with pytest.raises(nlpcli.ArgumentTypeError, match="`model`"):
        nlpcli.evaluate_records(["owl"], "topics", model=nlpcli.load_model(MODELS / "tfidf.nlp"))
