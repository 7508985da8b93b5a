"""Files to documents to splits to token streams."""
