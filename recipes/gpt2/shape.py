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
    counted: tuple[int, int] | None = None  # the embedding and other parameters of a model of another kind

    @property
    def embedding_parameters(self) -> int:
        return self.counted[0] if self.counted else (self.vocabulary + self.context_tokens) * self.width

    @property
    def other_parameters(self) -> int:
        return (
            self.counted[1] if self.counted else self.layers * (12 * self.width**2 + 13 * self.width) + 2 * self.width
        )

    @property
    def parameters(self) -> int:
        return self.embedding_parameters + self.other_parameters

    @property
    def flops_per_token(self) -> int:
        """Forward and backward: six for each weight of the blocks and of the output rows in use, plus attention."""
        outputs = min(self.softmax_tokens or self.vocabulary, self.vocabulary)
        blocks = self.counted[1] if self.counted else 12 * self.layers * self.width**2
        return 6 * (blocks + self.width * (2 * self.layers * self.context_tokens + outputs))

    def training_bytes(self, rows_at_once: int, whole_logits: bool = False) -> int:
        """A low estimate: weights, gradients and optimizer state, plus activations."""
        for_a_token = 36 * self.layers * self.width + 12 * self.vocabulary * whole_logits
        return 16 * self.parameters + rows_at_once * self.context_tokens * for_a_token
