"""Work on a GPU, recorded once as a CUDA graph.

A small model's kernels end sooner than Python can launch the next. A replay launches hundreds with one call.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .foreach import foreach


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    arguments: list[Tensor]
    answers: list[Tensor]


class CudaGraphed:
    """Calls `work`, which must never wait for the GPU or branch on a value. Each call overwrites the last's answers.

    On any other device, it is just `work`.
    """

    def __init__(self, work: Callable[..., list[Tensor]]) -> None:
        self._work = work
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        if not tensors[0].is_cuda:
            return self._work(*tensors)
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record([tensor.clone() for tensor in tensors])
        recording = self._recordings[shapes]
        foreach("copy_", recording.arguments, tensors)
        recording.graph.replay()
        return recording.answers

    def close(self) -> None:
        """Free the recordings' memory now: the garbage collector might come in the middle of another recording."""
        self._recordings.clear()
        del self._work  # which may refer to the owner of this, and so keep a whole model alive

    def _record(self, arguments: list[Tensor]) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        memory = next((earlier.graph.pool() for earlier in self._recordings.values()), None)
        # Libraries set themselves up on a first call, which cannot be recorded. It must leave dropout's draws alone.
        with torch.random.fork_rng([arguments[0].device]):
            self._work(*arguments)
        # NCCL's own thread goes on polling meanwhile.
        with torch.cuda.device(arguments[0].device), torch.cuda.graph(graph, memory, capture_error_mode="thread_local"):
            return _Recording(graph, arguments, self._work(*arguments))
