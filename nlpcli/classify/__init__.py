"""Document classifiers: naive Bayes and linear models."""
