"""Count models."""
