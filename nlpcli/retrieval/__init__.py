"""TREC runs and judgements, their evaluation, and the ranking kernels."""
