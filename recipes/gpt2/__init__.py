"""GPT-2's starting weights, and its tuned forward and backward pass."""
