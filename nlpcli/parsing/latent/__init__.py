"""Grammars whose symbols are split into latent substates (Petrov and Klein)."""
