# Tiny Shakespeare on characters, in a minute or two on a CPU.
# The corpus is a folder with train.txt and test.txt.
tokenizer: char
corpus: {validation: false}
model: {context_tokens: 128}
train: {flops: 2.5e+13, checks: 1}
score: {stride: 128, reference: char}
