"""Any Hugging Face causal language model, on the device at hand."""
