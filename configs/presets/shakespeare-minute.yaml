# Tiny Shakespeare in the minute that nanoGPT's CPU recipe takes.
# The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {context_tokens: 64}
train: {flops: 2.0e+13, checks: 1}
score: {stride: 64, reference: char}
