"""Word and text embeddings: training, file formats, pooling and nearest-neighbor search."""
