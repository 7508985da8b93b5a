"""Plans, batches, the optimizer, checkpoints and ranks, around `Trainer`."""
