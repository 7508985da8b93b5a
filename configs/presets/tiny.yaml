# Seconds of training, for trying things out.
model: {layers: 2, heads: 2, width: 64, context_tokens: 64, vocabulary: 4096}
train: {flops: 4.0e+11, max_epochs: 12, batch_rows: 8, checks: 2}
sample: {characters: 160}
