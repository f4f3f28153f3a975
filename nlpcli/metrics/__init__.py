"""Metrics that compare predictions with references."""
