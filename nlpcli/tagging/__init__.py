"""Sequence taggers: a CRF, a logistic classifier, and supervised and unsupervised hidden Markov models."""
