"""Presets, and the schema that validates them."""
