"""What a GPT-2 of a given shape holds and costs."""

from dataclasses import dataclass

from lmlab.configs.schema import ModelSettings


@dataclass(frozen=True)
class Size:
    shape: ModelSettings
    vocabulary: int

    @property
    def embedding_parameters(self) -> int:
        return (self.vocabulary + self.shape.context_tokens) * self.shape.width

    @property
    def other_parameters(self) -> int:
        width = self.shape.width
        return self.shape.layers * (12 * width**2 + 13 * width) + 2 * width

    @property
    def parameters(self) -> int:
        return self.embedding_parameters + self.other_parameters

    @property
    def flops_per_token(self) -> int:
        """Forward and backward: six for each weight of the blocks and the output layer, plus attention."""
        layers, width = self.shape.layers, self.shape.width
        return 6 * (12 * layers * width + self.vocabulary) * width + 12 * layers * width * self.shape.context_tokens

    def training_bytes(self, rows_at_once: int) -> int:
        """A low estimate: weights, gradients and optimizer state, plus activations."""
        return (
            16 * self.parameters + 36 * rows_at_once * self.shape.context_tokens * self.shape.layers * self.shape.width
        )
