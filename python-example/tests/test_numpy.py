"""Exchange with NumPy, on the CPU."""

import gc
import weakref

import numpy as np
import pytest
from cusafe_example import inverse

TYPES = [np.float32, np.float64, np.complex64, np.complex128]


class Legacy:
    """A producer from before DLPack 1, which knows no `max_version`."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)


def unchanged(tensor):
    return tensor


def matrices(dtype=np.float64, batch=5):
    real, imaginary = np.random.default_rng(1).normal(size=(2, batch, 4, 4))
    noise = real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real
    return (noise + 8 * np.eye(4)).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("form", [unchanged, Legacy])
@pytest.mark.parametrize("layout", [unchanged, np.matrix_transpose])
def test_each_type_form_and_layout(dtype, form, layout):
    a = layout(matrices(dtype))
    before = a.copy()
    found = np.from_dlpack(form(inverse(form(a))))
    assert found.dtype == dtype
    np.testing.assert_allclose(found, np.linalg.inv(a), atol=10 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(a, before)


def test_one_matrix_a_part_of_a_batch_and_none():
    a = matrices()
    a.flags.writeable = False
    for part in [a[1], a[1].T, a[2:4], a[:0]]:
        expected = np.linalg.inv(part).reshape(-1, 4, 4)
        np.testing.assert_allclose(
            np.from_dlpack(inverse(part), copy=True), expected, atol=1e-14, strict=True
        )


@pytest.mark.parametrize("form", [unchanged, Legacy])
@pytest.mark.parametrize(
    ("prepare", "error", "words"),
    [
        (lambda a: a[:, ::2, ::2], ValueError, "contiguous"),
        (lambda a: a[::-1], ValueError, "contiguous"),
        (lambda a: a[None], ValueError, "4 axes"),
        (lambda a: a.reshape(5, 2, 8), ValueError, "square"),
        (lambda a: a * (np.arange(5) != 3)[:, None, None], ValueError, "matrix 3 is singular"),
        (lambda a: a.astype(np.int64), TypeError, "float32"),
        (lambda a: a.astype(np.float16), TypeError, "float32"),
    ],
)
def test_a_refused_tensor_is_released(form, prepare, error, words):
    a = prepare(matrices())
    with pytest.raises(error, match=words):
        inverse(form(a))
    reference = weakref.ref(a)
    del a
    gc.collect()
    assert reference() is None


def test_a_list_is_no_tensor():
    with pytest.raises(TypeError, match="__dlpack__"):
        inverse([[1.0]])


@pytest.mark.parametrize("form", [unchanged, Legacy])
@pytest.mark.parametrize("layout", [unchanged, np.matrix_transpose])
def test_an_accepted_tensor_is_released_and_the_result_outlives_it(form, layout):
    a = layout(matrices())
    expected, reference = np.linalg.inv(a), weakref.ref(a)
    found = np.from_dlpack(inverse(form(a)))
    del a
    assert reference() is None
    np.testing.assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize(("version", "name"), [(None, "dltensor"), ((1, 1), "dltensor_versioned")])
def test_a_result_is_given_once_in_the_form_that_is_asked_for(version, name):
    result = inverse(matrices())
    with pytest.raises(BufferError, match="where it is"):
        result.__dlpack__(dl_device=(2, 0))
    assert f'"{name}"' in repr(result.__dlpack__(max_version=version))
    with pytest.raises(BufferError, match="taken already"):
        np.from_dlpack(result)
