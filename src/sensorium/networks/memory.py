"""What a network remembers from step to step. A feed-forward network's memory is simply empty."""

import itertools

import torch
from torch import Tensor, nn

_FEWEST_STEPS = 4
"""For which one call to the sequence kernel is cheaper than a call for each step."""


class Memory(nn.Module):
    def __init__(self, kind: str, width: int) -> None:
        super().__init__()
        self.size = {"none": 0, "gru": width, "lstm": 2 * width}[kind]
        self.cell = {"gru": nn.GRUCell, "lstm": nn.LSTMCell}[kind](width, width) if self.size else None

    def forward(self, inputs: Tensor, state: Tensor, first: Tensor | None) -> tuple[Tensor, Tensor]:
        """Unroll over inputs [sequences × steps, width], from state [sequences, size].

        `first` [sequences, steps] marks the steps that begin an episode, and so forget. Without it there is one step.
        """
        if self.cell is None:
            return inputs, state
        if first is None:
            outputs = state = self._step(inputs, state)
        else:
            starts, steps, parts = _starts(first), inputs.view(*first.shape, -1), []
            lengths = [end - start for start, end in itertools.pairwise([*starts, first.shape[1]])]
            for start, stretch in zip(starts, steps.split_with_sizes(lengths, 1), strict=True):
                part, state = self._unroll(stretch, state * ~first[:, start, None])
                parts.append(part)
            outputs = torch.cat(parts, 1).flatten(0, 1)
        # Added to its input, so that what the present frame shows reaches the heads from the start.
        return inputs + outputs[:, : inputs.shape[1]], state

    def _step(self, inputs: Tensor, state: Tensor) -> Tensor:
        if isinstance(self.cell, nn.LSTMCell):
            hidden, cell = state.chunk(2, 1)
            return torch.cat(self.cell.forward(inputs, (hidden, cell)), 1)
        assert isinstance(self.cell, nn.GRUCell)
        return self.cell.forward(inputs, state)

    def _unroll(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Over [sequences, steps, width] in which no episode begins."""
        if inputs.shape[1] == 1:
            state = self._step(inputs[:, 0], state)
            return state[:, None, : inputs.shape[2]], state
        weights: list[Tensor] = list(self.parameters())
        # With biases, one layer, no dropout, in training, one direction, sequences first.
        options = weights, True, 1, 0.0, True, False, True
        if isinstance(self.cell, nn.GRUCell):
            outputs, last = torch.gru(inputs, state[None], *options)
            return outputs, last[0]
        outputs, hidden, cell = torch.lstm(inputs, [part.contiguous() for part in state[None].chunk(2, 2)], *options)
        return outputs, torch.cat([hidden[0], cell[0]], 1)


def _starts(first: Tensor) -> list[int]:
    """Of the stretches that are unrolled in one call each."""
    steps = first.shape[1]
    if not first.is_cpu:  # A GPU's kernel wants the weights in a layout of its own.
        return list(range(steps))
    cuts = [0, *(first[:, 1:].any(0).nonzero()[:, 0] + 1).tolist(), steps]
    return [
        step
        for start, end in itertools.pairwise(cuts)
        for step in range(start, end if end - start < _FEWEST_STEPS else start + 1)
    ]
