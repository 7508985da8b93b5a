# Tiny Shakespeare to nanoGPT's GPU loss of 1.47, on a CPU. The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {layers: 3, heads: 4, width: 128, context_tokens: 128}
train: {steps: 3000, batch_rows: 24, checks: 1}
score: {stride: 128, reference: char}
