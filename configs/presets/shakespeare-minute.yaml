# Tiny Shakespeare in the minute that nanoGPT's CPU recipe takes. The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {layers: 3, heads: 3, width: 96, context_tokens: 64}
train: {steps: 2800, batch_rows: 48, checks: 1}
score: {stride: 64, reference: char}
