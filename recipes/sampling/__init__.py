"""Generation, the next-token view, probes and evidence about samples."""
