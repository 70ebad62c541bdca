"""A linear layer that is called at every step of a recurrence."""

from typing import Any

import torch
from torch import Tensor, nn

Notes = list[tuple[Tensor, Tensor]]  # each step's input, and the gradient of its output


class RecurrentLinear(nn.Linear):
    """In training, `begin` must come before each forward pass through the recurrence.

    Autograd would make a gradient as large as the weights at every step, and add them all up,
    which takes longer than the products. This makes it once, from all the steps together.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)
        self._pass: tuple[Tensor, Tensor, Notes] | None = None

    def begin(self) -> None:
        self._pass = None
        if torch.is_grad_enabled() and self.weight.requires_grad:
            device, weight = self.weight.device.type, self.weight.contiguous()
            if torch.is_autocast_enabled(device):
                weight = weight.to(torch.get_autocast_dtype(device))
            notes: Notes = []
            self._pass = _AllSteps.apply(weight, notes), weight.detach(), notes

    def forward(self, x: Tensor) -> Tensor:
        if self._pass is None:
            return super().forward(x)
        receipt, weight, notes = self._pass
        product = _OneStep.apply(x.to(weight.dtype), receipt, weight, notes)
        return product if self.bias is None else product + self.bias.to(weight.dtype)


class _AllSteps(torch.autograd.Function):
    """Every step depends on the receipt, so autograd comes here after it has done them all."""

    @staticmethod
    def forward(context: Any, weight: Tensor, notes: Notes) -> Tensor:
        context.notes = notes
        return weight.new_zeros(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = map(torch.cat, zip(*context.notes, strict=True))
        context.notes.clear()
        return gradients.T @ inputs, None


class _OneStep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, receipt: Tensor, weight: Tensor, notes: Notes) -> Tensor:
        context.notes = notes
        context.save_for_backward(x, weight)
        return nn.functional.linear(x, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight = context.saved_tensors
        context.notes.append((x.flatten(0, -2), gradient.flatten(0, -2)))
        return gradient @ weight, weight.new_zeros(()), None, None
