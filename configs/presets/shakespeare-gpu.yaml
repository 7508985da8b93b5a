# Tiny Shakespeare to nanoGPT's GPU loss of 1.47, on a GPU. The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {layers: 4, heads: 4, width: 256, context_tokens: 256}
train: {steps: 600, batch_rows: 64, checks: 1}
score: {stride: 256, reference: char}
