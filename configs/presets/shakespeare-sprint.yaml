# Tiny Shakespeare to nanoGPT's CPU loss of 1.88, in seconds. The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {layers: 2, heads: 2, width: 64, context_tokens: 64}
train: {steps: 700, batch_rows: 12, lr: 0.025, embedding_lr: 0.007, checks: 1}
score: {stride: 64, reference: char}
sample: {characters: 160}
