"""Neural classifiers, language models and translators, on torch."""
