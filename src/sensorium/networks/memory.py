"""What a network remembers from step to step. A feed-forward network's memory is simply empty."""

import torch
from torch import Tensor, nn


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
        outputs = []
        for step, x in enumerate(inputs.view(len(state), -1, inputs.shape[1]).unbind(1)):
            if first is not None:
                state = state * ~first[:, step, None]
            if isinstance(self.cell, nn.LSTMCell):
                state = torch.cat(self.cell(x, state.chunk(2, 1)), 1)
            else:
                state = self.cell(x, state)
            # Added to its input, so that what the present frame shows reaches the heads from the start.
            outputs.append(x + state[:, : x.shape[1]])
        return torch.stack(outputs, 1).flatten(0, 1), state
