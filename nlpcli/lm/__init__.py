"""N-gram language models: training, scoring, generation and the ARPA format."""
