"""Exchange with PyTorch, CuPy and JAX, on a GPU. They fail where there is none.

Each producer still has work pending on its stream when it is asked for its tensor, so a missing fence
would show as a singular matrix or a wrong result.
"""

import os
import threading

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import numpy as np
import pytest
import torch
from cusafe_example import inverse
from test_numpy import TYPES, Legacy, matrices, unchanged

jax.config.update("jax_enable_x64", True)

# About 50 ms.
CYCLES = 10**8
SPIN = cupy.RawKernel(
    """extern "C" __global__ void spin(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
    }""",
    "spin",
)


def assert_inverse(found, a):
    assert found.dtype == a.dtype
    np.testing.assert_allclose(found, np.linalg.inv(a), atol=10 * np.finfo(a.dtype).eps)


def warm(dtype, batch=5):
    """A call that compiles would take longer than the producer's pending work."""
    inverse(torch.from_numpy(matrices(dtype, batch)).cuda())


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("form", [unchanged, Legacy])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("new_stream", [torch.cuda.default_stream, torch.cuda.Stream])
def test_pytorch(dtype, form, is_transposed, new_stream):
    host = matrices(dtype)
    warm(dtype)
    with torch.cuda.stream(new_stream()):
        source = torch.from_numpy(host).cuda()
        a = torch.zeros_like(source)
        torch.cuda._sleep(CYCLES)
        a.copy_(source)
        assert not torch.cuda.current_stream().query()
        found = torch.from_dlpack(form(inverse(form(a.mT if is_transposed else a))))
        assert found.is_cuda
        assert_inverse(found.cpu().numpy(), host.mT if is_transposed else host)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("form", [unchanged, Legacy])
@pytest.mark.parametrize("stream", [cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)])
def test_cupy(dtype, form, stream):
    host = matrices(dtype)
    warm(dtype)
    with stream:
        source = cupy.asarray(host)
        a = cupy.zeros_like(source)
        SPIN((1,), (1,), (np.int64(CYCLES),))
        a[...] = source
        assert not stream.done
        assert_inverse(cupy.from_dlpack(form(inverse(form(a)))).get(), host)


@jax.jit
def slowly_unchanged(a, noise):
    noise = jax.lax.fori_loop(0, 20, lambda _, x: jax.numpy.tanh(x @ x), noise, unroll=True)
    return jax.numpy.where(noise.max() <= 1, a, 0)


@pytest.mark.parametrize("dtype", TYPES)
def test_jax(dtype):
    host, noise = matrices(dtype), jax.numpy.ones((8192, 8192), np.float32)
    warm(dtype)
    slowly_unchanged(2 * host, noise).block_until_ready()
    a = slowly_unchanged(host, noise)
    assert not a.is_ready()
    found = jax.dlpack.from_dlpack(inverse(a))
    assert found.device.platform == "gpu"
    assert_inverse(np.asarray(found), host)
    # A computation must read the columns in the same way as a download does.
    assert_inverse(np.asarray(found + 0), host)


@pytest.mark.parametrize("form", [unchanged, Legacy])
def test_pinned_memory_stays_on_the_host(form):
    host = matrices()
    a = torch.from_numpy(host).pin_memory()
    assert_inverse(np.from_dlpack(inverse(form(a))), host)


def test_a_dropped_result_lasts_until_the_receiver_has_read_it():
    host = matrices(batch=1000)
    a, other = torch.from_numpy(host).cuda(), torch.from_numpy(2 * host).cuda()
    warm(np.float64, 1000)
    found = torch.from_dlpack(inverse(a))
    with torch.cuda.stream(torch.cuda.Stream()):
        copy = torch.empty_like(found)
        torch.cuda._sleep(CYCLES)
        copy.copy_(found)
    del found
    # This would reuse the memory.
    inverse(other)
    torch.cuda.synchronize()
    assert_inverse(copy.cpu().numpy(), host)


def test_the_input_is_released():
    before = torch.cuda.memory_allocated()
    for layout in [unchanged, lambda a: a.mT]:
        inverse(layout(torch.from_numpy(matrices()).cuda()))
    assert torch.cuda.memory_allocated() <= before


def test_a_result_may_be_dropped_while_a_graph_is_captured():
    a = torch.from_numpy(matrices()).cuda()
    found, total = torch.from_dlpack(inverse(a)), torch.zeros(1, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total += 1
        del found
        total += 1
    graph.replay()
    assert total.item() == 2


def test_dropped_results_are_freed():
    a = torch.eye(64, device="cuda").expand(4096, 64, 64).contiguous()
    free = []
    for _ in range(12):
        torch.from_dlpack(inverse(a))
        free.append(torch.cuda.mem_get_info()[0])
    assert free[3] - free[-1] < 2 * a.nbytes


def test_other_threads_run_while_a_call_waits_for_the_gpu():
    a, stream, has_run = torch.from_numpy(matrices()).cuda(), torch.cuda.Stream(), []
    warm(np.float64)
    result = inverse(a)
    torch.from_dlpack(inverse(a))
    with torch.cuda.stream(stream):
        torch.cuda._sleep(4 * CYCLES)
    # The export frees the result that was dropped, and so waits for that stream.
    timer = threading.Timer(0.01, lambda: has_run.append(not stream.query()))
    timer.start()
    torch.from_dlpack(result)
    timer.join()
    assert has_run == [True]
