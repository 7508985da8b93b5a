"""The local model hub: its store and its server."""
