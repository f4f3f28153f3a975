import pytest

from tests.running import SAMPLES, encode_jsonl, run_nlpcli, run_shell
from tests.tagging.helpers import CONLLU

TAGGED = {"tokens": ["Owls", "and/or", "snake_case"], "tags": ["NNS", "CC", "NN"]}


def test_default_tagger_splits_sentences_internally():
    text = "Zorblat saw the dog. “Run!” she said (twice).\n"
    record = run_nlpcli("tag --confidence", stdin=text).record
    assert " ".join(record["tags"]) == "NNP VBD DT NN . `` VB . '' PRP VBD -LRB- RB -RRB- ."
    assert record["tokens"][5] == "“"
    assert record["unknown"] == [0]
    sentences = run_shell("nlpcli tokenize | nlpcli tag --sentences --confidence", stdin=text).records
    assert len(sentences) > 1
    assert [probability for sentence in sentences for probability in sentence["confidence"]] == record[
        "confidence"
    ]


def test_universal_tags_as_text_keep_blank_lines():
    result = run_nlpcli("tag --tagset upos --to text", stdin="The dog left.\n\nGo!\n")
    assert result.out == "The_DET dog_NOUN left_VERB ._PUNCT\n\nGo_VERB !_PUNCT\n"


@pytest.mark.parametrize(("model", "column"), [("en-penn", 4), ("en-upos", 3)])
def test_conllu_keeps_all_but_the_models_column(model, column):
    source = CONLLU.read_text().replace("2\tferry", "1.1\tghost" + "\t_" * 8 + "\n2\tferry", 1)
    input_rows = [line.split("\t") for line in source.split("\n")]
    for cells in input_rows:
        if cells[0].isdigit():
            cells[column] = "_"
    blanked = "\n".join(map("\t".join, input_rows))
    result = run_nlpcli(f"tag -m {model} --from conllu --to conllu", stdin=blanked)
    lines = list(zip(result.out.split("\n"), source.split("\n"), input_rows, strict=True))
    for line, _, cells in lines:
        actual = line.split("\t")
        if cells[0].isdigit():
            assert actual[column] != "_"
            actual[column] = "_"
        assert actual == cells
    assert sum(line == gold for line, gold, _ in lines) > 0.95 * len(lines)


def test_empty_records_get_empty_outputs():
    records = run_nlpcli(
        "tag --confidence", stdin=[{"text": ""}, {"tokens": []}, {"tokens": ["dog"]}]
    ).records
    assert [(len(record["tags"]), len(record["confidence"])) for record in records] == [
        (0, 0),
        (0, 0),
        (1, 1),
    ]


def test_every_input_format_gives_the_same_model(tmp_path):
    files = {
        "a.jsonl": encode_jsonl([TAGGED]).decode(),
        "a.txt": "Owls_NNS and/or_CC snake_case_NN\n",
        "b.txt": "Owls/NNS and/or/CC snake_case/NN\n",
        "a.conll": "-DOCSTART- O\n\nOwls NNS\nand/or CC\nsnake_case NN\n",
        "a.mrg": "(NP (NNS Owls) (CC and/or) (-NONE- *) (NN snake_case))\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    [model] = {run_nlpcli("tag-train --algorithm hmm", tmp_path / name).out for name in files}
    assert '"word":"and/or","counts":{"CC":1}' in model


def test_train_tag_and_score_in_one_pipe():
    scores = run_shell(
        f"nlpcli tag-train --tagset upos {CONLLU} | nlpcli tag {CONLLU} | nlpcli eval tags"
    ).record
    assert scores["accuracy"] > 0.99
    assert (scores["unknown_n"], scores["by_tag"]["INTJ"]["n"]) == (0, 2)


def test_model_stores_its_training_column(tmp_path):
    """The XPOS column is used even if its tags look like UPOS tags."""
    (tmp_path / "a.conllu").write_text("1\tGo\t_\tX\tVERB\tMood=Imp\t_\t_\t_\t_\n")
    tagged = run_shell("nlpcli tag-train a.conllu | nlpcli tag a.conllu", cwd=tmp_path).record
    assert tagged["gold_tags"] == tagged["tags"] == ["VERB"]
    tagged = run_shell(
        "nlpcli tag-train --label-field feats a.conllu | nlpcli tag a.conllu", cwd=tmp_path
    ).record
    assert tagged["feats"] == tagged["tags"] == ["Mood=Imp"]


def test_chunks_from_columns(tmp_path):
    (tmp_path / "a.txt").write_text("x DT B-NP\nx NN I-NP\nx VB O\n\nx VB O\nx NN B-NP\n\n" * 5)
    read_options = "--from conll --columns tokens,pos,tags a.txt"
    script = f"nlpcli tag-train --feature pos {read_options} | nlpcli tag {read_options} --to conll"
    columns = run_shell(script, cwd=tmp_path).out
    assert columns.startswith("x\tDT\tB-NP\tB-NP\n")
    scores = run_nlpcli("eval tags --from conll --columns tokens,_,gold_tags,tags", stdin=columns).record
    assert (scores["f1"], scores["spans"]) == (1, 10)


def test_integer_tags_stay_integers_and_can_be_written_as_text(tmp_path):
    record, model = {"tokens": ["a", "b"], "tags": [0, 7]}, tmp_path / "m.nlp"
    run_nlpcli("tag-train -o", model, stdin=[record])
    assert run_nlpcli("tag -m", model, stdin="a b").record["tags"] == [0, 7]
    assert run_nlpcli("tag --to text -m", model, stdin="a b").out == "a_0 b_7\n"


def test_unsupervised_states_are_scored_against_tags():
    train = f"nlpcli tag-train --algorithm hmm --unsupervised --states 8 {SAMPLES / 'prose.txt'}"
    scores = run_shell(f"{train} | nlpcli tag --tagset upos {CONLLU} | nlpcli eval tags").record
    assert scores["many_to_one"] > 0.4
    assert 0.2 < scores["v_measure"] < 1


def test_info_explains_every_penn_tag():
    record = run_nlpcli("info en-penn").record
    assert record["algorithm"] == "crf"
    assert record["meanings"]["VBZ"].startswith("verb")
    assert sorted(record["meanings"]) == sorted(record["tags"])


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "message"),
    [
        (
            "convert --to conllu",
            [TAGGED, TAGGED | {"tags": ["NN"]}],
            1,
            '<stdin>:2: "tags" has 1 items, but "tokens" has 3',
        ),
        ("tag-train", [TAGGED | {"tags": ["NN"]}], 1, '<stdin>:1: "tags" has 1 items'),
        ("tag-train", "The DT\n", 1, "--from conll"),
        ("tag-train", "a/_ b/_\n", 1, "every tag is _"),
        (f"tag-train --dev {CONLLU}", "a_X b_Y\n", 1, "none of the training tags"),
        ("tag-train --dev /dev/null", [TAGGED], 1, "no tokens in /dev/null"),
        ("tag-train --unsupervised", "", 2, "--states"),
        ("tag-train --algorithm hmm --feature pos", "", 2, "--algorithm crf or logistic"),
        ("tag --lower", "Go", 2, "trained with it"),
        ("tag -m en-parser", "Go", 1, "tagger"),
    ],
)
def test_errors_name_their_cause(arguments, stdin, code, message):
    assert message in run_nlpcli(arguments, stdin=stdin, code=code).err
