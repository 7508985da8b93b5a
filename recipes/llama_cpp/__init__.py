"""A GPT-2 as llama.cpp and Ollama read it."""
