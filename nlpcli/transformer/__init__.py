"""The runtime for pretrained models: the hub cache, checkpoints, numpy layers and batching."""
