"""Text to ids and back: training, loading, statistics and a side-by-side view."""
