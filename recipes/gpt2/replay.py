"""Work on a GPU, recorded once as a CUDA graph.

A small model's kernels end sooner than Python can launch the next. A replay launches hundreds with one call.
"""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """Calls `work`, which must never wait for the GPU or branch on a value. Each call overwrites the last's answers.

    On any other device, it is just `work`.
    """

    def __init__(self, work: Callable[..., list[Tensor]]) -> None:
        self._work = work
        self._recordings: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], list[Tensor]]] = {}

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        if not tensors[0].is_cuda:
            return self._work(*tensors)
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record([tensor.clone() for tensor in tensors])
        graph, arguments, answers = self._recordings[shapes]
        torch._foreach_copy_(arguments, tensors)
        graph.replay()
        return answers

    def _record(self, arguments: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], list[Tensor]]:
        device, graph = arguments[0].device, torch.cuda.CUDAGraph()
        memory = next((earlier.pool() for earlier, _, _ in self._recordings.values()), None)
        # Libraries set themselves up on a first call, which cannot be recorded. It must leave dropout's draws alone.
        with torch.random.fork_rng([device]):
            self._work(*arguments)
        # NCCL's own thread goes on polling meanwhile.
        with torch.cuda.graph(graph, memory, torch.cuda.Stream(device), capture_error_mode="thread_local"):
            return graph, arguments, self._work(*arguments)
