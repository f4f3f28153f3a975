import numpy as np
import pytest

from nlpcli.numeric.disk_array import DiskArray


@pytest.mark.parametrize("dtype", [np.uint8, np.float64, [("key", np.int64), ("count", np.float32)]])
def test_slices_match_a_numpy_array(dtype):
    expected = np.arange(100).astype(dtype)
    array = DiskArray(dtype)
    assert array.append(expected[:30]) == slice(0, 30)
    assert array.append(expected[30:]) == slice(30, 100)
    assert np.array_equal(np.asarray(array), expected)
    assert array[-1] == expected[-1]
    assert len(array.read_slices([])) == 0
    actual = array[10:].read_slices([slice(50, 60), range(5, 5), range(3)])
    assert np.array_equal(actual, np.concatenate([expected[60:70], expected[10:13]]))
