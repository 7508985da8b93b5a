# Tiny Shakespeare to nanoGPT's GPU loss of 1.47, on a GPU. The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {layers: 4, heads: 8, width: 256, context_tokens: 128}
train: {steps: 1200, batch_rows: 32, checks: 1}
score: {stride: 128, reference: char}
