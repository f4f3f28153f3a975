"""Brute-force reference implementations of the smoothing methods and of ARPA scoring."""

import math
from collections import Counter

BEGIN, END, UNKNOWN = ("begin",), ("end",), ("unknown",)


class ReferenceModel:
    def __init__(self, sentences, order, smoothing, k=1.0, prune=(0,)):
        self.order, self.smoothing, self.k, self.prune = order, smoothing, k, prune
        self.outcomes = {word for sentence in sentences for word in sentence} | {END, UNKNOWN}
        self.raw = Counter()
        for sentence in sentences:
            padded = (BEGIN, *sentence, END)
            for last in range(1, len(padded)):
                for first in range(max(0, last + 1 - order), last + 1):
                    self.raw[padded[first : last + 1]] += 1
        self.counts = self.raw
        if smoothing == "kneser-ney":
            preceded = Counter(ngram[1:] for ngram in self.raw)
            self.counts = {
                ngram: count if len(ngram) == order or ngram[0] == BEGIN else preceded[ngram]
                for ngram, count in self.raw.items()
            }

    def compute_discounts(self, length):
        frequencies = Counter(count for ngram, count in self.counts.items() if len(ngram) == length)
        if frequencies[1] and frequencies[2] and frequencies[3]:
            y = frequencies[1] / (frequencies[1] + 2 * frequencies[2])
            discounts = [
                count - (count + 1) * y * frequencies[count + 1] / frequencies[count] for count in (1, 2, 3)
            ]
            if min(discounts) > 1e-6:
                return discounts
        return [0.5, 1.0, 1.5]

    def compute_probability(self, word, history):
        followers = {ngram[-1]: count for ngram, count in self.counts.items() if ngram[:-1] == history}
        total = sum(followers.values())
        if self.smoothing == "add-k":
            probabilities = {
                token: count / (total + self.k * len(self.outcomes)) for token, count in followers.items()
            }
        elif self.smoothing == "mle":
            probabilities = {token: count / total for token, count in followers.items()}
        elif self.smoothing == "witten-bell":
            probabilities = {token: count / (total + len(followers)) for token, count in followers.items()}
        else:
            discounts = self.compute_discounts(len(history) + 1)
            probabilities = {
                token: (count - discounts[min(count, 3) - 1]) / total for token, count in followers.items()
            }
        threshold = self.prune[min(len(history), len(self.prune) - 1)]
        probabilities = {
            token: probability
            for token, probability in probabilities.items()
            if self.raw[(*history, token)] > threshold
        }
        is_last = not history or self.smoothing == "add-k"
        lower = 1 / len(self.outcomes) if is_last else self.compute_probability(word, history[1:])
        return probabilities.get(word, 0) + (1 - sum(probabilities.values())) * lower

    def compute_probabilities(self, sentence):
        padded = (BEGIN, *(word if word in self.outcomes else UNKNOWN for word in sentence), END)
        return [
            self.compute_probability(padded[last], padded[max(0, last + 1 - self.order) : last])
            for last in range(1, len(padded))
        ]


class ArpaTable:
    def __init__(self, text):
        self.entries = {("<unk>",): (-100.0, 0.0)}
        order = 0
        for line in text.replace("<UNK>", "<unk>").rpartition("\\data\\")[2].split("\n"):
            fields = line.split()
            if line.endswith("-grams:"):
                order += 1
            elif order and len(fields) > order:
                backoff = float(fields[-1]) if len(fields) > order + 1 else 0.0
                self.entries[tuple(fields[1 : order + 1])] = (float(fields[0]), backoff)
        self.order = order

    def compute_log10(self, ngram):
        if ngram in self.entries:
            return self.entries[ngram][0]
        return self.entries.get(ngram[:-1], (0, 0))[1] + self.compute_log10(ngram[1:])

    def compute_logprob(self, sentence):
        padded = ("<s>", *(word if (word,) in self.entries else "<unk>" for word in sentence), "</s>")
        ngrams = [padded[max(0, last + 1 - self.order) : last + 1] for last in range(1, len(padded))]
        return math.log(10) * sum(map(self.compute_log10, ngrams))
