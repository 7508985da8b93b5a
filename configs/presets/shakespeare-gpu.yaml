# Tiny Shakespeare to nanoGPT's GPU loss of 1.47, on a GPU.
# The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {context_tokens: 128}
train: {flops: 5.0e+13, checks: 1}
score: {stride: 128, reference: char}
