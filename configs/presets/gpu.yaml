# For one GPU with 8 GB or more. The cap on epochs shortens it on all but large corpora.
train: {flops: 2.0e+16, max_epochs: 12}
