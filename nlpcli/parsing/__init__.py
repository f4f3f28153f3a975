"""Constituency parsing with probabilistic context-free grammars."""
