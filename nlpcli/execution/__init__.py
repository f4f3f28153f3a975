"""Runs functions in worker processes, in threads, or on a cluster."""
