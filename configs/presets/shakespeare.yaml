# Tiny Shakespeare to nanoGPT's GPU loss of 1.47 nats a character, on a CPU.
# The corpus is a folder with train.txt and test.txt.
tokenizer: bpe:4096+case
corpus: {validation: false}
model: {context_tokens: 64}
train: {flops: 4.0e+12, checks: 1}
score: {stride: 64, reference: char}
