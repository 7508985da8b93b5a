"""What every stage stands on: atomic storage, the model protocol, limits and formatting."""
