"""Attention maps of given matrices and of pretrained models, and their visualization."""
