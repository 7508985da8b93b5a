"""The module that `Trainer` runs for any causal LM, through the model's own forward pass."""

from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..base.model import IGNORED
from ..causal.model import embedding_tables


class StockObjective(torch.nn.Module):
    sparse = None

    def __init__(self, network: Any, dtype: torch.dtype, dropout: float) -> None:
        super().__init__()
        # Only its weights are registered, each once, so that a checkpoint holds no tied pair.
        self._networks, self._dtype = [network], dtype
        self.weights = torch.nn.ParameterList(network.parameters())
        for module in network.modules():
            if dropout and isinstance(module, torch.nn.Dropout):
                module.p = dropout

    def weight_groups(self) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """The blocks' matrices, the embeddings and the output layer, and all the rest."""
        [network], trained = self._networks, [weight for weight in self.weights if weight.requires_grad]
        tables = embedding_tables(network)
        matrices = [weight for weight in trained if weight.ndim == 2 and weight not in tables]
        return matrices, [w for w in trained if w in tables], [w for w in trained if w.ndim != 2]

    @property
    def outputs_first(self) -> set[Tensor]:
        """The matrices that are stored as (outputs, inputs). GPT-2's are the other way round."""
        return {module.weight for module in self._networks[0].modules() if isinstance(module, torch.nn.Linear)}

    def parameters(self, recurse: bool = True) -> Iterator[torch.nn.Parameter]:
        return iter(self.weights)

    def train(self, mode: bool = True) -> Self:
        self._networks[0].train(mode)
        return self

    def update_body(self) -> None:
        pass

    def forward(self, inputs: Any, targets: Any, weight: float) -> dict[str, Tensor]:
        [network] = self._networks
        inputs, targets = (torch.as_tensor(array).to(network.device) for array in (inputs, targets))
        with torch.autocast(network.device.type, self._dtype, enabled=self._dtype != torch.float32):
            logits = network(input_ids=inputs, use_cache=False).logits
        nll = cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), ignore_index=IGNORED, reduction="sum")
        return {"loss": nll * weight}
