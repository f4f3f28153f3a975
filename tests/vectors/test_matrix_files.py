from io import BytesIO

import numpy as np
import pytest
from scipy.io import mmread
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer

from nlpcli.errors import NlpcliError
from nlpcli.vectors.matrix_files import write_matrix
from tests.running import run_nlpcli, run_shell
from tests.vectors.corpora import create_source, create_token_source, generate_zipfian_documents


def write_to_buffer(source, format, **settings):
    out = BytesIO()
    write_matrix(source, out, format, **settings)
    return BytesIO(out.getvalue())


def test_both_formats_load_as_scikit_learns_own_matrix(tmp_path):
    documents = generate_zipfian_documents(80)
    expected = CountVectorizer(analyzer=list).fit_transform(documents).toarray()
    source = create_token_source(documents, tmp_path)
    assert np.array_equal(mmread(write_to_buffer(source, "mtx"), spmatrix=False).toarray(), expected)
    assert np.array_equal(load_svmlight_file(write_to_buffer(source, "svmlight"))[0].toarray(), expected)


def test_convert_writes_tfidf_weights():
    result = run_shell("nlpcli tfidf | nlpcli convert --to mtx", stdin="a b\nb c c c\n")
    expected = np.log(2) * np.array([[0.5, 0, 0], [0, 0, 0.75]])
    assert mmread(BytesIO(result.stdout), spmatrix=False).toarray() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "names", "targets"),
    [
        (["pos", "neg\n1 1:1", "pos"], None, [1, 0, 1]),
        (["pos", "neg", "pos"], ["pos", "mixed", "neg"], [0, 2, 0]),
        ([-1, "+1", 2.5], None, [-1, 1, 2.5]),
        (["1.0", 0, 1], None, [1, 0, 1]),
        ([1.0, 0, "1"], ["1", "0.0"], [0, 1, 0]),
        ([True, False, True], None, [1, 0, 1]),
        (["1", "01", "nan"], None, [1, 0, 2]),
    ],
)
@pytest.mark.filterwarnings("ignore:the labels were written")
def test_labels_become_targets(labels, names, targets, tmp_path):
    source = create_source([{"text": "a", "label": label} for label in labels], tmp_path)
    assert load_svmlight_file(write_to_buffer(source, "svmlight", labels=names))[1].tolist() == targets


def test_svmlight_has_only_lines_that_liblinear_reads():
    records = [{"text": "b a b", "label": "pos"}, {"text": "", "label": "neg"}]
    result = run_nlpcli("convert --to svmlight", stdin=records)
    assert result.out == "1 1:1 2:2\n0\n"
    assert "0=neg, 1=pos" in result.err


def test_a_saved_vocabulary_gives_new_documents_the_same_columns(tmp_path):
    terms = str(tmp_path / "terms.txt")
    write_to_buffer(create_source([{"text": "c b a"}], tmp_path), "mtx", save_vocabulary=terms)
    new = write_to_buffer(create_source([{"text": "b z b"}], tmp_path), "mtx", vocabulary=terms)
    assert mmread(new, spmatrix=False).toarray().tolist() == [[0, 2, 0]]


def test_dense_vectors_round_trip(tmp_path):
    vectors = [[0, -1.5, 0], [0, 0, 0], [1e-20, 3, 0]]
    source = create_source([{"vector": vector} for vector in vectors], tmp_path)
    assert mmread(write_to_buffer(source, "mtx"), spmatrix=False).toarray().tolist() == vectors


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"vector": [1]}, {"vector": [1, 2]}], "mixes"),
        ([{"text": "a"}, {"tfidf": {"a": 1}}], "mixes"),
        ([{"text": "a", "label": "x"}, {"text": "a"}], "all or none"),
        ([], "no records"),
    ],
)
def test_invalid_input_is_rejected(records, message, tmp_path):
    with pytest.raises(NlpcliError, match=message):
        write_to_buffer(create_source(records, tmp_path), "svmlight")
