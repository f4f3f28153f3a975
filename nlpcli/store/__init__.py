"""Model files: one header and named tables, as safetensors or as JSONL."""
