# A small character model, for watching spelling and then words appear.
tokenizer: char
model: {layers: 4, heads: 6, width: 192, context_tokens: 128}
train: {flops: 6.0e+13, max_epochs: 12, batch_rows: 16}
