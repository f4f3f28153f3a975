"""Cython code that kernels share. It is never imported: setup.py substitutes its text for the import."""
