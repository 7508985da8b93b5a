"""What a GPT-2 of a given shape holds and costs."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Shape:
    layers: int
    heads: int
    width: int
    context_tokens: int
    vocabulary: int
    softmax_tokens: int = 0  # that a step looks at; 0 for all
    activation: str = "gelu"

    @property
    def embedding_parameters(self) -> int:
        return (self.vocabulary + self.context_tokens) * self.width

    @property
    def other_parameters(self) -> int:
        return self.layers * (12 * self.width**2 + 13 * self.width) + 2 * self.width

    @property
    def parameters(self) -> int:
        return self.embedding_parameters + self.other_parameters

    @property
    def flops_per_token(self) -> int:
        """Forward and backward: six for each weight of the blocks and of the output rows in use, plus attention."""
        outputs = min(self.softmax_tokens or self.vocabulary, self.vocabulary)
        return 6 * self.width * (self.layers * (12 * self.width + 2 * self.context_tokens) + outputs)

    def training_bytes(self, rows_at_once: int) -> int:
        """A low estimate: weights, gradients and optimizer state, plus activations."""
        return 16 * self.parameters + 36 * rows_at_once * self.context_tokens * self.layers * self.width
