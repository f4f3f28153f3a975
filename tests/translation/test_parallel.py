import gzip

import pytest

from nlpcli.errors import DataError
from nlpcli.records import Source
from nlpcli.translation.parallel import PairSource
from tests.running import run_nlpcli


@pytest.fixture
def read_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_read(files, **options):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        records = PairSource.from_source(Source(list(files), **options)).records()
        return [(record.get("id"), record["source"], record["target"]) for record in records]

    return write_and_read


@pytest.mark.parametrize("batch_bytes", [1, 7, 2**20])
def test_two_files_pair_by_physical_line(read_pairs, batch_bytes):
    files = {"a.en": b"one\n\nthree\n\nfive five\n", "a.fr": b"\ndeux\ntrois\n\ncinq"}
    assert read_pairs(files, batch_bytes=batch_bytes) == [
        (1, "one", ""),
        (2, "", "deux"),
        (3, "three", "trois"),
        (4, "", ""),
        (5, "five five", "cinq"),
    ]


def test_files_may_differ_in_compression_and_line_ends(read_pairs):
    files = {"a.en.gz": gzip.compress(b"\xef\xbb\xbfone\r\ntwo\r\n"), "a.fr": "un\u2028une\ndeux\n".encode()}
    assert read_pairs(files) == [(1, "one", "un\u2028une"), (2, "two", "deux")]


@pytest.mark.parametrize("batch_bytes", [1, 2**20])
@pytest.mark.parametrize("lengths", [(2, 5), (5, 2), (0, 3), (3, 0)])
def test_unequal_lengths_are_an_error_with_both_counts(read_pairs, lengths, batch_bytes):
    files = {"a.en": b"x\n" * lengths[0], "a.fr": b"y\n" * lengths[1]}
    with pytest.raises(DataError, match="a.en has {} lines, but a.fr has {};".format(*lengths)):
        read_pairs(files, batch_bytes=batch_bytes, skip_bad=True)


@pytest.mark.parametrize("batch_bytes", [1, 2**20])
@pytest.mark.parametrize("name", ["a.en", "a.fr"])
def test_blank_lines_at_the_end_of_one_file_are_ignored(read_pairs, name, batch_bytes):
    files = {"a.en": b"one\ntwo\n", "a.fr": b"un\ndeux\n"}
    files[name] += b"\n \n"
    assert read_pairs(files, batch_bytes=batch_bytes) == [(1, "one", "un"), (2, "two", "deux")]


def test_a_bad_byte_names_its_file_and_skipping_it_keeps_the_pairs(read_pairs):
    files = {"a.en": b"one\ntwo\nthree\n", "a.fr": b"un\n\xff\ntrois\n"}
    with pytest.raises(DataError, match=r":2: in a\.fr, byte 0xff"):
        read_pairs(files)
    with pytest.warns(match="skipped"):
        assert read_pairs(files, skip_bad=True) == [(1, "one", "un"), (3, "three", "trois")]


def test_joined_lines_and_records_are_read(read_pairs):
    assert read_pairs({"a": b"one ||| un\n\n||| deux\n", "b": b"x ||| y\n"}) == [
        (1, "one", "un"),
        (2, "", ""),
        (3, "", "deux"),
        (1, "x", "y"),
    ]
    files = {"a": b'{"source": "one", "target": "un"}\n', "b.csv": b"Source;Target\ntwo;deux\n"}
    assert read_pairs(files) == [(None, "one", "un"), (2, "two", "deux")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": b"one\n"}, "a:1: not a sentence pair; give records"),
        ({"a": b"one\tun\n"}, '`format="tsv"` `columns="source,target"`'),
        ({"a": b"a ||| b ||| c\n"}, "more than one"),
        ({"a": b"one\n", "b": b'{"source": "x"}\n'}, "a is text, but b is jsonl"),
    ],
)
def test_invalid_pair_error_gives_hint(read_pairs, files, message):
    with pytest.raises(DataError, match=message):
        read_pairs(files)


def test_headerless_tsv_error_names_option(tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("the cat\tle chat\nthe dog\tle chien\n")
    assert "--columns source,target" in run_nlpcli("align-train", path, code=1).err
