# Tiny Shakespeare to nanoGPT's CPU loss of 1.88, in seconds.
# The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {context_tokens: 64}
train: {flops: 3.2e+11, checks: 1}
score: {stride: 64, reference: char}
