"""CUDA graphs. For networks of this size, launching kernels one by one takes longer than running them."""

from collections.abc import Callable

import torch


def recorded[T](compute: Callable[[], T]) -> Callable[[], T]:
    """Each call repeats the kernels of `compute`, on the same tensors, and overwrites its earlier result."""
    # Libraries set themselves up in their first calls, which must happen off the default stream and before capture.
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            compute()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compute()

    def replay() -> T:
        graph.replay()
        return result

    return replay
