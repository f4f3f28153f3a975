"""Bags of terms, tf-idf, ranked search and corpus statistics."""
