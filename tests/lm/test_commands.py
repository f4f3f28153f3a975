import math

import pytest

from tests.running import SAMPLES, run_nlpcli, run_shell

PROSE = SAMPLES / "prose.txt"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "story.nlp"
    run_nlpcli("ngram-train --sentences --lower -o", path, PROSE)
    return path


def test_mle_gives_relative_frequencies(tmp_path):
    path = tmp_path / "lm.jsonl"
    run_nlpcli("ngram-train --order 2 --smoothing mle -o", path, stdin="a b a\na b\n")
    scored = run_nlpcli("ngram-score --per-token -m", path, stdin="a b\nb new\n")
    possible, impossible = scored.records
    assert possible["logprob"] == pytest.approx(math.log(1 / 3))
    assert possible["perplexity"] == pytest.approx(3 ** (1 / 3))
    assert possible["per_token"] == [
        {"token": "a", "surprisal": 0, "order": 2},
        {"token": "b", "surprisal": 0.405465, "order": 2},
        {"token": "</s>", "surprisal": 0.693147, "order": 2},
    ]
    assert (impossible["logprob"], impossible["perplexity"], impossible["oov"]) == (-1e308, 1e308, 1)
    assert impossible["per_token"][1] == {"token": "new", "surprisal": 1e308, "order": 1, "oov": True}
    summary = run_nlpcli("eval perplexity", stdin=scored.stdout).record
    assert (summary["perplexity"], summary["impossible"], summary["n"]) == (1e308, 1, 6)


def test_kneser_ney_on_three_words_warns_once(tmp_path):
    trained = run_nlpcli("ngram-train -o lm.nlp", stdin="a b a\n", cwd=tmp_path)
    assert len(trained.err.splitlines()) == 1
    assert "discounts" in trained.err
    records = [{"text": "b new a"}, {"text": ""}]
    unseen, empty = run_nlpcli("ngram-score -m lm.nlp", stdin=records, cwd=tmp_path).records
    assert (unseen["oov"], unseen["scored"], empty["scored"]) == (1, 4, 1)
    assert -20 < unseen["logprob"] < empty["logprob"] < 0


def test_markers_in_the_text_are_ordinary_words(tmp_path):
    script = """
        echo 'a <s> <unk> </s> b' > text
        nlpcli ngram-train --tokenizer whitespace --smoothing mle text -o lm.nlp > /dev/null
        nlpcli export -m lm.nlp --to arpa | nlpcli ngram-score -m - text
        nlpcli ngram-generate -m lm.nlp
    """
    scored, generated = run_shell(script, cwd=tmp_path).records
    assert (scored["logprob"], scored["oov"]) == (0, 0)
    assert generated["text"] == "a <s> <unk> </s> b"


def test_arpa_keeps_the_preprocessing(model_path, tmp_path):
    run_nlpcli("export --to arpa -o lm.arpa.gz -m", model_path, cwd=tmp_path)
    expected, actual = (
        run_nlpcli("ngram-score -m", model, stdin="The cat slept.\n").record
        for model in (model_path, tmp_path / "lm.arpa.gz")
    )
    assert actual == pytest.approx(expected)
    assert (
        run_nlpcli("info lm.arpa.gz", cwd=tmp_path).record["ngrams"]
        == run_nlpcli("info", model_path).record["ngrams"]
    )


def test_an_output_named_arpa_is_arpa_and_holds_its_side_files(tmp_path):
    script = f"""
        echo the > stop.txt
        nlpcli ngram-train --stopwords stop.txt {PROSE} -o lm.arpa > /dev/null
        rm stop.txt
        echo 'the cat' | nlpcli ngram-score -m lm.arpa
    """
    assert run_shell(script, cwd=tmp_path).record["scored"] == 2
    assert (tmp_path / "lm.arpa").read_text().splitlines()[1] == "\\data\\"


def test_the_long_pipeline_equals_the_short_one(model_path):
    result = run_shell(
        f"nlpcli tokenize --sentences --lower {PROSE} | nlpcli ngram-train | "
        "nlpcli ngram-generate --count 9 --seed 1"
    )
    assert result.records == run_nlpcli("ngram-generate --count 9 --seed 1 -m", model_path).records
    assert [record["id"] for record in result.records] == list(range(1, 10))
    assert len({record["text"] for record in result.records}) > 5


def test_greedy_generation_stops_at_max_tokens():
    record = run_shell("echo ha ho ha ho ha ho | nlpcli ngram-train | nlpcli ngram-generate --greedy").record
    assert (record["tokens"], record["stop"]) == (["ha", "ho"] * 25, "length")


def test_the_prompt_text_is_preserved(model_path):
    record = run_nlpcli(
        "ngram-generate --greedy --max-tokens 2 --prompt 'Zed  CLIMBED ' -m", model_path
    ).record
    assert (record["prompt"], record["text"]) == ("Zed  CLIMBED ", "Zed  CLIMBED the stairs")
    assert record["tokens"] == ["zed", "climbed", "the", "stairs"]


def test_prompts_are_read_from_records(model_path):
    prompts = [
        {"key": 1, "text": "She climbed"},
        {"key": 2, "prompt": "the top"},
        {"key": 3, "tokens": ["top"]},
    ]
    records = run_nlpcli(
        "ngram-generate --greedy --max-tokens 2 --count 2 -m", model_path, stdin=prompts
    ).records
    expected = [(1, "She climbed the stairs"), (2, "the top of the"), (3, "top of the")]
    assert [(record["key"], record["text"]) for record in records] == sorted(expected * 2)


def test_next_lists_the_likeliest_tokens(model_path):
    record = run_nlpcli("ngram-generate --next 3 --prompt 'at the top' -m", model_path).record
    assert len(record["next"]) == 3
    scored = run_nlpcli("ngram-score --per-token -m", model_path, stdin="at the top of\n").record[
        "per_token"
    ][3]
    assert record["next"][0] == {"token": "of", "probability": pytest.approx(math.exp(-scored["surprisal"]))}


def test_a_character_model_generates_text():
    script = (
        "nlpcli ngram-train --tokenizer char --order 10 --smoothing mle | nlpcli ngram-generate --to text"
    )
    assert run_shell(script, stdin="Où ça, 世界?\n").out == "Où ça, 世界?\n"


def test_a_subword_model_generates_text(tmp_path):
    script = f"""
        nlpcli subword-train {PROSE} --vocab-size 400 -o pieces.json > /dev/null
        nlpcli ngram-train --tokenizer pieces.json --order 10 --smoothing mle -o lm.nlp > /dev/null
        rm pieces.json
        nlpcli ngram-generate -m lm.nlp --prompt 'The keeper'
    """
    record = run_shell(script, stdin="The keeper counted ninety stairs\n", cwd=tmp_path).record
    assert record["text"] == "The keeper counted ninety stairs"
    assert len(record["tokens"]) > 5


def test_perplexity_weighs_records_by_their_length():
    records = [
        {"a_logprob": -3.0, "a_scored": 3, "a_oov": 1},
        {"a_logprob": -7.0, "a_perplexity": math.exp(3.5)},
    ]
    summary = run_nlpcli("eval perplexity --predicted a_logprob", stdin=records).record
    assert summary["perplexity"] == pytest.approx(math.exp(2))
    assert summary["bits_per_token"] == pytest.approx(2 / math.log(2))
    assert (summary["n"], summary["records"], summary["oov"], summary["oov_rate"]) == (5, 2, 1, 0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("ngram-train --k 0.5", "--k is for --smoothing add-k"),
        ("ngram-train --seed 1", "--seed is for --smoothing pitman-yor"),
        ("ngram-train --smoothing add-k --k nan", "--k"),
        ("ngram-train --prune 1,1", "--min-count"),
        ("ngram-train --prune -1", "negative"),
        ("ngram-train --prune 0,2,1", "may not decrease"),
        ("ngram-train --prune 0,0,0,1", "order 3"),
        ("ngram-generate --greedy --top-k 3", "--top-k"),
        ("ngram-generate --next 3 --count 2", "--count"),
        ("ngram-generate --temperature nan", "--temperature"),
        ("ngram-generate --top-p 0", "--top-p"),
        ("ngram-generate --prompt a prompts.txt", "not both"),
        ("ngram-generate --prompt a --unit file", "--unit"),
    ],
)
def test_invalid_options_are_rejected(model_path, options, message):
    model = ["-m", model_path] if "generate" in options else []
    assert message in run_nlpcli(options, *model, code=2).err


def test_generation_is_smoothed_only_on_request(tmp_path):
    model = tmp_path / "model.nlp"
    run_nlpcli("ngram-train -o", model, stdin="a b c")
    command = "ngram-generate --count 30 --seed 1"
    assert {record["text"] for record in run_nlpcli(f"{command} -m", model).records} == {"a b c"}
    assert len({record["text"] for record in run_nlpcli(f"{command} --smoothed -m", model).records}) > 3
    assert "--smoothed" in run_nlpcli("ngram-generate --smoothed --greedy -m", model, code=2).err
