import bz2
import struct
from collections import Counter
from compression import zstd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.corpus.partition import assign_splits
from nlpcli.errors import DataError, UsageError
from nlpcli.records import Source
from tests.running import get_corpus_path, run_nlpcli, run_shell

pytestmark = pytest.mark.filterwarnings("ignore:skipped a row that repeats the header")

CONLLU = """# newdoc id = d
# sent_id = s1
# text = Don't go.
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t_\t_
3\tgo\tgo\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No
3.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t_\t_
4\t.\t.\tPUNCT\t.\t_\t3\tpunct\t_\t_

"""


@pytest.fixture
def read_file(tmp_path):
    def read_records(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        records = list(Source([str(tmp_path / name)], **options).records())
        assert records == list(Source([str(tmp_path / name)], **options, batch_bytes=7).records())
        return [
            {key: value for key, value in record.items() if key not in ("id", "file")} for record in records
        ]

    return read_records


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'label,text\npos,"Good, ""very""\ngood"\nneg,Bad\n'),
        ("a.csv", '\ufeffLabel;TEXT\r\npos;"Good, ""very""\ngood"\r\n;\r\n\r\nneg;Bad'),
        ("a.csv", 'sep=;\nlabel;text\npos;"Good, ""very""\ngood"\nneg;Bad\n'),
        ("a.csv", 'Reviews 2026\n\n label , text ,\npos , "Good, ""very""\ngood",\nneg, Bad,\n'),
        ("a.csv", 'Reviews,,\n,,\nlabel,text,\npos,"Good, ""very""\ngood",\nlabel,text,\nneg,Bad,\n'),
        ("a.csv", '```csv\nlabel,text\npos,"Good, ""very""\ngood"\nneg,Bad\n```\n'),
        ("a.CSV", 'label,text\rpos,"Good, ""very""\ngood"\rneg,Bad\r'),
        ("a.csv", 'label\ttext\npos\t"Good, ""very""\ngood"\nneg\tBad\n'),
        ("a.tsv", 'label\ttext\npos\t"Good, ""very""\ngood"\nneg\tBad\n'),
    ],
)
def test_csv_and_tsv_as_spreadsheets_save_them(read_file, name, content):
    assert read_file(name, content) == [
        {"label": "pos", "text": 'Good, "very"\ngood'},
        {"label": "neg", "text": "Bad"},
    ]


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
def test_tab_separated_text_with_literal_quotes(read_file, header):
    texts = ['"Never closed', "text", '"Quoted" start', 'ends with"']
    records = read_file("a.tsv", header + "".join(f"ham\t{text}\n" for text in texts))
    assert records == [{"label": "ham", "text": text} for text in texts]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'ham\tSay "hi", text, me\t\nspam\t"Win"\nham\tok\n'),
        ("a.tsv", 'Messages\n\nham\t"Say ""hi"", text, me"\nspam\t"""Win"""\nham\tok\n'),
        ("a.tsv", '"ham"\t"Say ""hi"", text, me"\n"spam"\t"""Win"""\n"ham"\t"ok"\n'),
        ("a.csv", 'ham,"Say ""hi"", text, me"\nspam,"""Win"""\nham,ok\n'),
    ],
)
def test_label_and_text_without_a_header(read_file, name, content):
    pairs = [(record["label"], record["text"]) for record in read_file(name, content)]
    assert pairs == [("ham", 'Say "hi", text, me'), ("spam", '"Win"'), ("ham", "ok")]


def test_empty_bzip2_and_zstd_with_a_skippable_frame(read_file):
    assert read_file("a.txt.bz2", bz2.compress(b"")) == []
    frame = zstd.compress(b"one\n")
    skippable_frame = struct.pack("<3I", 0x184D2A50, 4, len(frame))
    assert read_file("a", (skippable_frame + frame) * 2) == [{"text": "one"}] * 2
    assert read_file("a.txt.gz", "BZh is not compressed\n") == [{"text": "BZh is not compressed"}]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jsonl", {"keep_blank": True}, "`keep_blank` is for text"),
        ("a.csv", {"keep_blank": True}, "`keep_blank` is for text"),
        ("a.txt", {"keep_blank": True, "unit": "paragraph"}, "`keep_blank` cannot be combined with `unit="),
        ("a.txt", {"delimiter": ";"}, "`delimiter` is for csv, tsv"),
        ("a.conll", {"header_row": 0}, "`header_row` is for csv, tsv"),
    ],
)
def test_an_option_that_the_format_does_not_use_is_an_error(tmp_path, name, options, message):
    (tmp_path / name).write_text("a\n")
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(UsageError, match=message):
            list(Source([str(path)], **options).records())


def test_a_tsv_file_read_as_text_names_the_option():
    assert "--from tsv" in run_nlpcli("nb-train", stdin="ham\tok\nspam\twin\n", code=1).err


def test_carriage_returns_end_lines_only_where_nothing_else_does(read_file):
    assert read_file("a.txt", "a\rb\r") == [{"text": "a"}, {"text": "b"}]
    assert read_file("a.txt", "a\rb\n") == [{"text": "a\rb"}]


def test_a_column_of_text_keeps_its_semicolons(read_file):
    assert read_file("a.csv", "text\nOne; two\nThree\n") == [{"text": "One; two"}, {"text": "Three"}]


def test_headers_of_other_names_and_named_columns(read_file):
    content = "Class\tBody\nham\tone two\nham\tthree\n"
    assert read_file("a.tsv", content, requested_fields=("body",))[0] == {"Class": "ham", "body": "one two"}
    assert read_file("a.tsv", content)[0] == {"Class": "ham", "Body": "one two"}
    assert read_file("a.csv", '7,"a, b",1\n', columns=("_", "text", "label")) == [
        {"text": "a, b", "label": "1"}
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'label,text\na,b\nc,"open\nd,e\n', "a.csv:3: a quote is never closed"),
        ("a.csv", 'label,text\na,"b\nc"\nd,e,f\n', "a.csv:4: 3 cells under 2 columns"),
        ("a.csv", b"label,text\na,caf\xe9\n", "a.csv:2: byte 0xe9"),
        ("a.csv", "text,Text\na,b\n", "two columns are called text"),
        ("a.tsv", "a fine film it is\t1\na poor one\t0\n", 'columns="text,label"'),
        ("a.csv", "good film,pos\nbad film,neg\nfine,pos\n", 'columns="text,label"'),
        ("a.tsv", "good film\tpos\nbad film\tneg\nfine\tpos\n", 'columns="text,label"'),
        ("a.tsv", "".join(f"q{n}\tword {n} of five\n" for n in range(5)), 'columns="id,text"'),
        ("a.tsv", "q1\twhat do owls eat\n", 'columns="id,text"'),
        ("a.tsv", "".join(f"{name}\ton the letter {name}\n" for name in "abcdefghijklmnopqrst"), "id,text"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "a.xls:1: a binary Office file"),
        ("a.jsonl", '{"text":"NaN"}\n{"text":"a","score":NaN}\n', "a.jsonl:2: NaN is not valid JSON"),
        ("a.jsonl", '{"text":"NaN","score":[-Infinity]}\n', "a.jsonl:1: Infinity is not valid JSON"),
        ("a.conllu", CONLLU.replace("\tRB", ""), "a.conllu:6: CoNLL-U has 10 columns"),
        ("a.conll", "The DT\ndog\n", "a.conll:2: 1 columns"),
        ("a.tagged", "The_DT dog\n", 'a.tagged:1: "dog" is not word_TAG'),
        ("a.mrg", "(S (X a))\n(S (X b)\n", "a.mrg:2: "),
    ],
)
def test_bad_files_name_the_line(read_file, name, content, message):
    with pytest.raises(DataError, match=message):
        read_file(name, content)


def test_named_columns_replace_a_header_that_shares_a_name(read_file):
    records = read_file("a.csv", "n,review,Label\n7,Good,pos\n", columns=("_", "text", "label"))
    assert records == [{"text": "Good", "label": "pos"}]


def test_text_under_sentence_stays_text(read_file):
    content = "sentence,label\n1984,a\ntrue,b\n,c\n"
    assert [row["sentence"] for row in read_file("a.csv", content, requested_fields=("sentence",))] == [
        "1984",
        "true",
        "",
    ]


def test_schema_fields_are_decoded_from_csv_under_any_prefix(read_file):
    content = 'scored,a_logprob,b_tags,topics,user_tags,year\n3,-1.5,"[""X""]",[1],5,1984\n'
    assert read_file("a.csv", content) == [
        {"scored": 3, "a_logprob": -1.5, "b_tags": ["X"], "topics": [1], "user_tags": "5", "year": "1984"}
    ]


@pytest.mark.parametrize("input_argument", ["train.jsonl", "< train.jsonl"])
def test_split_does_not_replace_its_input(tmp_path, input_argument):
    content = '{"text":"a"}\n' * 10
    (tmp_path / "train.jsonl").write_text(content)
    assert (
        "would replace the input"
        in run_shell(f"nlpcli split --output-dir . {input_argument}", cwd=tmp_path, code=2).err
    )
    assert (tmp_path / "train.jsonl").read_text() == content


def test_csv_has_the_columns_of_every_record_and_numbers_unchanged():
    output = run_nlpcli("convert --to csv", stdin='{"a":-1.10}\n{"b":"-1"}\n').out
    assert output == "a,b\r\n-1.10,\r\n,-1\r\n"


def test_conllu_gives_syntactic_words_and_round_trips(read_file):
    assert read_file("a.conllu", CONLLU, tagset="upos") == [
        {"text": "Don't go.", "tokens": ["Do", "n't", "go", "."], "tags": ["AUX", "PART", "VERB", "PUNCT"]}
    ]
    assert run_shell("nlpcli convert --from conllu | nlpcli convert --to conllu", stdin=CONLLU).out == CONLLU


def test_an_empty_tag_column_names_the_other():
    error = run_nlpcli("convert --from conllu", stdin="1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\n", code=1).err
    assert "the XPOS column is all _; try --tagset upos" in error


def test_conll_columns(read_file):
    content = "-DOCSTART- -X- O\n\n#  # O\nAnn NNP B-PER\n"
    assert read_file("a.conll", content) == [
        {"tokens": ["#", "Ann"], "column2": ["#", "NNP"], "tags": ["O", "B-PER"]}
    ]
    assert read_file("a.conll", content, columns=("tokens", "tags", "_")) == [
        {"tokens": ["#", "Ann"], "tags": ["#", "NNP"]}
    ]


def test_tagged_text_with_either_separator(read_file):
    expected = {"tokens": ["1/2", "a_b"], "tags": ["CD", "NN"]}
    assert read_file("a.tagged", "1/2_CD a_b_NN\n1/2/CD a_b/NN\n") == [expected, expected]


def test_unequal_tokens_and_tags_are_an_error():
    error = run_nlpcli("convert --to tagged", stdin=[{"tokens": ["a", "b"], "tags": ["X"]}], code=1).err
    assert '<stdin>:1: "tags" has 1 items, but "tokens" has 2' in error


def test_a_tree_that_includes_later_trees_is_not_skipped_as_one_record(read_file):
    with pytest.raises(DataError, match=r"a\.mrg:2: this tree never ends"):
        read_file("a.mrg", "(S (N a))\n(S (N b)\n(S (N c))\n(S (N d))\n", skip_bad=True)


def test_paragraphs_and_whole_files(read_file):
    assert read_file("a.txt", "a\nb\n\n \nc", unit="paragraph") == [{"text": "a\nb"}, {"text": "c"}]
    assert read_file("a.txt", "a\n\nb\n", unit="file") == [{"text": "a\n\nb"}]


def test_a_directory_is_its_files_labeled_by_subdirectory(tmp_path):
    files = {
        "neg/1.txt": "Bad.\nVery.",
        "pos/1.txt": "Good.",
        "pos/.hidden": "no",
        "x.jsonl": '{"text":"own"}',
    }
    for name, content in files.items():
        (tmp_path / "c" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "c" / name).write_text(content)
    assert run_nlpcli("convert c", cwd=tmp_path).records == [
        {"id": 1, "file": "c/neg/1.txt", "text": "Bad.\nVery.", "label": "neg"},
        {"id": 1, "file": "c/pos/1.txt", "text": "Good.", "label": "pos"},
        {"text": "own"},
    ]


def test_a_binary_file_in_a_directory_is_a_bad_record(tmp_path):
    (tmp_path / "a.db").write_bytes(bytes(64))
    (tmp_path / "b.txt").write_text("Good.")
    assert run_nlpcli("convert .", cwd=tmp_path, code=1).err.startswith("nlpcli convert: ./a.db:1: not UTF-8")
    result = run_nlpcli("convert . --skip-bad", cwd=tmp_path)
    assert result.record["text"] == "Good."
    assert "skipped a bad record, first at ./a.db:1: not UTF-8" in result.err


def test_concatenated_csv_files_repeat_a_header_of_other_names(read_file):
    records = read_file("a.csv", "review,stars\nGood,5\nreview,stars\nBad,1\n")
    assert records == [{"review": "Good", "stars": "5"}, {"review": "Bad", "stars": "1"}]


def test_a_table_aligns_wide_characters_and_escapes_control_characters():
    records = [{"text": "上海", "n": 1}, {"text": "\x1b[2J", "n": 10}]
    assert run_nlpcli("convert --to table", stdin=records).out.splitlines() == [
        "text        n",
        "─────────  ──",
        "上海        1",
        r"\u001b[2J  10",
    ]


def test_the_sms_file_equals_its_jsonl():
    directory = get_corpus_path("classification/sms_spam")
    actual = run_nlpcli("convert", directory / "SMSSpamCollection.tsv.gz").records
    expected = run_nlpcli("convert", directory / "train.jsonl.gz", directory / "test.jsonl.gz").records
    assert [(row["label"], row["text"].strip()) for row in actual] == [
        (row["label"], row["text"].strip()) for row in expected
    ]


@given(
    st.lists(st.sampled_from("aabc"), max_size=80),
    st.sampled_from([[4, 1], [1] * 5, [7, 1, 2]]),
    st.integers(0, 9),
)
def test_parts_get_their_proportion_of_all_records_and_of_each_label(labels, proportions, seed):
    parts = assign_splits(labels, len(labels), proportions, seed)
    sizes = Counter(zip(labels, parts, strict=True))
    for part, proportion in enumerate(proportions):
        assert abs(parts.count(part) - len(labels) * proportion / sum(proportions)) < 1
        assert all(
            abs(sizes[label, part] - labels.count(label) * proportion / sum(proportions)) < 2
            for label in "abc"
        )


def test_split_writes_stratified_files_that_follow_the_seed(tmp_path):
    records = [{"id": index, "label": "rare" if index % 10 == 0 else "common"} for index in range(100)]
    run_nlpcli("split --dev 0.1 --output-dir parts", stdin=records, cwd=tmp_path)
    parts = [
        run_nlpcli("convert", tmp_path / f"parts/{name}.jsonl").records for name in ("train", "dev", "test")
    ]
    assert [(len(part), sum(row["label"] == "rare" for row in part)) for part in parts] == [
        (70, 7),
        (10, 1),
        (20, 2),
    ]
    assert sorted((row for part in parts for row in part), key=lambda row: row["id"]) == records
    folds = [run_nlpcli("split --folds 5 --seed", seed, stdin=records).stdout for seed in (1, 1, 2)]
    assert folds[0] == folds[1] != folds[2]
