"""A stock GPT-2, and the tuned path that trains it."""
