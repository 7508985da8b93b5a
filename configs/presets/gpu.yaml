# For one GPU with 8 GB or more. The cap on epochs shortens it on all but large corpora.
model: {layers: 6, heads: 6, width: 384, context_tokens: 512}
train: {flops: 2.0e+16, batch_rows: 32}
