"""The correlated and the dynamic topic model, and the mean mixtures of groups."""

import re
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax

import nlpcli
from nlpcli.errors import DataError, ModelError, UsageError, collect_warnings
from nlpcli.numeric.strings import StringTable
from nlpcli.topics.correlated_model import CorrelatedTopicModel, LogisticNormal
from nlpcli.topics.drift import fit_log_ratios
from nlpcli.topics.model import TopicModel
from nlpcli.topics.periods import compute_period_ids, format_period, select_period
from tests.running import MODELS, encode_jsonl, run_nlpcli
from tests.topics.planted import PlantedCorpus, to_sparse_matrix

YEARS = [1990, 1991, 1992, 1996, 2000, 2001]


def compute_perplexity(model, records):
    return nlpcli.evaluate_records(records, "topics", model=model, jobs=1)["perplexity"]


def get_planted_probabilities(model, corpus):
    """Return the model's topics as rows over the planted vocabulary."""
    probabilities = np.zeros((len(model.alpha), len(corpus.words)))
    probabilities[:, list(map(corpus.words.index, model.terms.tolist()))] = model.get_probabilities().T
    return probabilities


def get_mixtures(model, records):
    return np.array([record["topics"] for record in model.apply(records, jobs=1)])


def test_ctm_recovers_planted_correlations_and_predicts_better_than_lda():
    random, corpus = np.random.default_rng(0), PlantedCorpus(6, terms=200)
    covariance = 3 * np.eye(6)
    covariance[[0, 1, 2, 3], [1, 0, 3, 2]] = 2.4, 2.4, -2.1, -2.1
    logits = random.multivariate_normal(np.linspace(-0.5, 0.5, 6), covariance, 1000, method="cholesky")
    corpus.counts = random.multinomial(60, softmax(logits, axis=1) @ corpus.topics)
    records = corpus.to_records()
    ctm, lda = (
        nlpcli.train_topic_model(records[:700], algorithm=algorithm, topics=6, keep_all=True, jobs=1)
        for algorithm in ("ctm", "lda")
    )
    paired, distances = corpus.match_topics(get_planted_probabilities(ctm, corpus))
    assert distances.max() < 0.2
    correlations = np.array([topic["correlations"] for topic in ctm.list_topics()])[np.ix_(paired, paired)]
    centered = logits[:700] - logits[:700].mean(axis=1, keepdims=True)
    assert correlations == pytest.approx(np.corrcoef(centered.T), abs=0.25)
    assert ctm.prior.mean[paired] == pytest.approx(centered.mean(axis=0), abs=0.3)
    assert compute_perplexity(ctm, records[700:]) < compute_perplexity(lda, records[700:])


def test_ctm_mixtures_equal_the_posterior_mean_by_importance_sampling():
    random = np.random.default_rng(1)
    topics = random.dirichlet(np.full(8, 0.3), 3)
    prior = LogisticNormal(np.array([0.5, 0, -0.5]), np.array([[2, 1.5, 0], [1.5, 2, 0], [0, 0, 2]]))
    terms = StringTable.from_strings(list("abcdefgh"))
    model = CorrelatedTopicModel(TopicModel(terms, topics.T.astype(np.float32), np.ones(3), 0), prior)
    counts = random.multinomial(np.arange(30), random.dirichlet(np.ones(3), 30) @ topics)
    draws = softmax(random.multivariate_normal(*prior, 50_000), axis=1)
    expected = softmax(counts @ np.log(draws @ topics).T, axis=1) @ draws
    mixtures = model.infer_mixtures(to_sparse_matrix(counts))
    assert abs(mixtures - expected).mean() < 0.015
    assert (model.infer_mixtures(to_sparse_matrix(counts[20:4:-3])) == mixtures[20:4:-3]).all()


def test_dtm_recovers_planted_drift_over_uneven_periods_and_predicts_better_than_lda():
    random, corpus = np.random.default_rng(0), PlantedCorpus(4, terms=200, beta=0.1)
    steps = np.sqrt(np.diff(YEARS, prepend=YEARS[0]))[:, None, None] * random.normal(size=(6, 4, 201))
    topics = softmax(np.log(corpus.topics + 1e-9) + 0.3 * steps[:, :, 1:].cumsum(axis=0), axis=2)
    shares = softmax(0.3 * steps[:, :, 0].cumsum(axis=0), axis=1)
    periods = random.choice(6, 1200, p=[0.25, 0.1, 0.15, 0.2, 0.1, 0.2])
    corpus.counts = [random.multinomial(40, random.dirichlet(shares[t]) @ topics[t]) for t in periods]
    corpus.topics = topics.mean(axis=0)
    records = [record | {"time": YEARS[t]} for record, t in zip(corpus.to_records(), periods, strict=True)]
    dtm, lda = (
        nlpcli.train_topic_model(records[:1000], algorithm=algorithm, topics=4, keep_all=True, jobs=1)
        for algorithm in ("dtm", "lda")
    )
    paired, _ = corpus.match_topics(get_planted_probabilities(dtm, corpus))
    estimates = np.array([get_planted_probabilities(dtm.create_period_model(year), corpus) for year in YEARS])
    drift, true_drift = (table - table.mean(axis=0) for table in (estimates[:, paired], topics))
    assert np.corrcoef(drift.ravel(), true_drift.ravel())[0, 1] > 0.85
    assert dtm.metadata["word_variance"] == pytest.approx(0.3**2, rel=0.7)
    listing = dtm.list_topics()
    assert [period["period"] for period in listing[0]["periods"]] == YEARS
    listed_shares = np.array([[period["share"] for period in listing[topic]["periods"]] for topic in paired])
    assert pytest.approx(shares, abs=0.09) == listed_shares.T
    assert compute_perplexity(dtm, records[1000:]) < 0.96 * compute_perplexity(lda, records[1000:])
    alphas = [dtm.create_period_model(year).alpha for year in (1992, 1994, 1996)]
    assert alphas[1] == pytest.approx(np.sqrt(alphas[0] * alphas[2]))


@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(20, 60), st.floats(0.01, 1)), min_size=1, max_size=6)
)
def test_smoothed_rates_equal_the_posterior_mode(periods):
    counts, exposures, variances = np.array(periods).T

    def compute_loss(logs):
        return (exposures * np.exp(logs) - counts * logs).sum() + (
            np.diff(logs) ** 2 / variances[1:]
        ).sum() / 2

    expected = minimize(compute_loss, np.zeros(len(counts))).x - np.log(counts.sum() / exposures.sum())
    log_ratios = fit_log_ratios(np.float32(counts[:, None]), np.float32(exposures[:, None]), variances[1:])
    assert log_ratios[:, 0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("times", "period", "expected"),
    [
        ([1999, "2001", " 2009.5 ", "2010-01-01"], "decade", [1990, 2000, 2010]),
        ([-1, 0.3, 0.39], 0.1, [-1, 0.3]),
        (["2023-12-31T23:59:00-08:00", "2024/1/5 10:00", "2024-03"], "quarter", ["2023-Q4", "2024-Q1"]),
        (["2024-02-29", "2024-03-03", "2024-03-04"], "week", ["2024-02-26", "2024-03-04"]),
        (["2024-02-29", "2024-12-01"], "month", ["2024-02", "2024-12"]),
        (list(range(1945, 2007)), None, list(range(1945, 2006, 5))),
    ],
)
def test_times_are_binned(times, period, expected):
    records = [{"text": "owl", "meta": {"at": time}} for time in times]
    model = nlpcli.train_topic_model(
        records, algorithm="dtm", topics=1, iterations=1, time_field="meta.at", period=period
    )
    assert [period["period"] for period in model.list_topics()[0]["periods"]] == expected


@given(
    st.lists(st.dates(), min_size=1, max_size=40) | st.lists(st.floats(-1e19, 1e19), min_size=1, max_size=40)
)
def test_the_default_period_keeps_the_order_in_at_most_20_periods(times):
    period = select_period(times)
    period_ids = compute_period_ids(sorted(times), period).tolist()
    assert period_ids == sorted(period_ids)
    assert len(set(period_ids)) <= 20
    if period == "week":
        assert date.fromisoformat(format_period(period_ids[0], period)).weekday() == 0


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({}, 'no "time" field'),
        *(
            ({"time": time}, "is not a time")
            for time in (None, "", "soon", "nan", True, "2023-02-30", "3/4/2020")
        ),
        ({"time": 2020}, "is not a date"),
    ],
)
def test_a_bad_time_is_reported_with_its_line(fields, problem, tmp_path):
    path = tmp_path / "dated.jsonl"
    path.write_bytes(encode_jsonl([{"text": "owl", "time": "2020-01-01"}, {"text": "vole"} | fields]))
    with pytest.raises(DataError, match=f"dated.jsonl:2: .*{problem}"):
        nlpcli.train_topic_model(path, algorithm="dtm", period="month")


@pytest.mark.parametrize(
    "arguments", [{"time_field": "year"}, {"algorithm": "ctm", "period": 5}, {"algorithm": "ctm", "alpha": 1}]
)
def test_an_argument_of_another_algorithm_is_rejected(arguments):
    with pytest.raises(UsageError, match=list(arguments)[-1]):
        nlpcli.train_topic_model(["owl"], **arguments)


@pytest.mark.parametrize("name", ["topics-ctm", "topics-dtm"])
def test_stored_models_open_in_both_encodings(name):
    binary, text = (nlpcli.load_model(MODELS / f"{name}.{suffix}") for suffix in ("nlp", "jsonl"))
    records = [{"text": "owl vole owl wing owl vole", "time": 2000}]
    assert binary.list_topics() == text.list_topics()
    [mixture] = get_mixtures(binary, records)
    assert (get_mixtures(text, records) == mixture).all()
    assert "owl" in binary.list_topics(top=3)[mixture.argmax()]["words"]
    assert mixture.max() > 0.7


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("ctm", r'"covariance":\[', '"covariance":[-'),
        ("dtm", r'"topic":\d', '"topic":7'),
        ("dtm", r'"id":2000', '"id":3000'),
        ("dtm", r'"period":[\d.]+', '"period":"era"'),
    ],
)
def test_a_corrupt_model_is_rejected(name, pattern, replacement, tmp_path):
    path = tmp_path / "model.jsonl"
    path.write_text(re.sub(pattern, replacement, (MODELS / f"topics-{name}.jsonl").read_text(), count=1))
    with pytest.raises(ModelError, match="corrupt"):
        nlpcli.load_model(path)


def test_dtm_warns_of_a_missing_or_an_outside_time():
    model = nlpcli.load_model(MODELS / "topics-dtm.nlp")
    with collect_warnings() as warnings:
        first, early, undated = get_mixtures(
            model, [{"text": "owl", "time": 2000}, {"text": "owl", "time": 1900}, {"text": "owl"}]
        )
    assert first.tolist() == early.tolist() != undated.tolist()
    assert list(warnings.values()) == [1, 1]


@pytest.mark.parametrize("name", ["topics", "topics-ctm", "topics-dtm"])
def test_a_group_has_the_mean_of_its_documents(name):
    model = nlpcli.load_model(MODELS / f"{name}.nlp")
    groups = [10, "9", ["x", 10.0, "x"], "x"]
    texts = ["owl hunt", "bread yeast", "owl bread", "bread"]
    records = [{"text": text, "time": 2002, "g": group} for text, group in zip(texts, groups, strict=True)]
    mixtures, means = get_mixtures(model, records), model.average_topics(records, by="g")
    assert [(mean["g"], mean["n"]) for mean in means] == [("9", 1), (10, 2), ("x", 2)]
    for mean, indices in zip(means, ([1], [0, 2], [2, 3]), strict=True):
        assert mean["topics"] == pytest.approx(mixtures[indices].mean(axis=0), abs=3e-6)


@pytest.mark.parametrize(
    ("name", "options", "table_text", "plot_text"),
    [
        ("ctm", "", "correlated", "correlation"),
        ("dtm", "", "2005", "2005"),
        ("dtm", "--by time", "owl", "mean share"),
    ],
)
def test_the_command_writes_a_table_and_a_plot(name, options, table_text, plot_text, tmp_path):
    path, records = tmp_path / "plot.svg", [{"text": "owl", "time": 2000}]
    result = run_nlpcli(
        f"topics {options} --to table --plot", path, "-m", MODELS / f"topics-{name}.nlp", stdin=records
    )
    assert table_text in result.out
    assert plot_text in path.read_text()


def test_a_number_among_dates_must_be_a_year():
    with pytest.raises(DataError, match="19990120 is not a year"):
        select_period([date(1999, 1, 20), 19990120.0])
