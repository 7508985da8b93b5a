"""Windows, pooled metrics and intervals."""
