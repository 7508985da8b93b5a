"""The steps that recipes share: from a fitted model to a pushed one, and from runs to a ranking."""
