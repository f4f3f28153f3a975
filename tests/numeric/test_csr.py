import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nlpcli.numeric.csr import CsrMatrix

dense_matrices = arrays(
    np.float64, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 1, -2.5])
)


def to_dense(matrix, column_count):
    dense = np.zeros((matrix.row_count, column_count))
    for row in range(matrix.row_count):
        for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
            dense[row, matrix.columns[entry]] += matrix.values[entry]
    return dense.tolist()


@given(dense_matrices)
def test_operations_match_the_dense_matrix(dense):
    row_count, column_count = dense.shape
    matrix = CsrMatrix.from_dense(dense).drop_zeros()
    rows = np.array([row_count - 1, 0, 0])
    assert matrix.row_lengths.tolist() == np.count_nonzero(dense, axis=1).tolist()
    assert matrix.sum_rows().tolist() == dense.sum(axis=1).tolist()
    assert matrix.sum_columns(column_count).tolist() == dense.sum(axis=0).tolist()
    assert to_dense(matrix.transpose(column_count), row_count) == dense.T.tolist()
    assert to_dense(matrix.take_rows(rows), column_count) == dense[rows].tolist()
    assert to_dense(CsrMatrix.stack_rows([matrix, matrix]), column_count) == 2 * dense.tolist()


@given(dense_matrices)
def test_remapped_columns_are_dropped_and_sorted(dense):
    new_ids = np.arange(dense.shape[1])[::-1] - 1
    matrix = CsrMatrix.from_dense(dense).remap_columns(new_ids).sort_columns()
    assert matrix.values.tolist() == dense[:, -2::-1].ravel().tolist()
    assert matrix.columns.tolist() == len(dense) * list(range(dense.shape[1] - 1))


def test_duplicate_entries_are_summed():
    rows, columns = np.array([[2, 0, 2, 2], [1, 1, 0, 1]], np.int32)
    matrix = CsrMatrix.from_entries(rows, columns, np.array([1.0, 2, 4, 8]), 3)
    assert [array.tolist() for array in matrix] == [[0, 1, 1, 3], [1, 1, 0], [2, 9, 4]]
