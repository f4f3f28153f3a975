"""Writes text whose vocabulary keeps growing: python -m benchmarks.growing BIG.jsonl MEGABYTES > text

It repeats the lines of the big corpus, as space-separated tokens, and changes them each time, so
that most long n-grams are new: a fifth of the tokens are resampled by frequency, and one in 25
is a generated word. Those follow Zipf's law over an unbounded vocabulary.
"""

import json
import re
import sys

import numpy as np

RESAMPLED_FRACTION, GENERATED_FRACTION = 0.2, 0.04
ZIPF_EXPONENT = 1.1
SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwxyz" for vowel in "aeiou"]


def generate_word(rank: int) -> str:
    """Return the artificial word of frequency `rank`, with a trailing space."""
    digits = str(rank + 1000)
    return (
        "".join(SYLLABLES[int(digits[offset : offset + 2])] for offset in range(0, len(digits), 2)[:6]) + " "
    )


def main(path: str, megabytes: int) -> None:
    with open(path, encoding="utf-8") as records:
        lines = [re.findall(r"\w+|[^\w\s]", json.loads(record)["text"]) for record in records]
    random = np.random.default_rng(0)
    random.shuffle(lines)
    tokens = np.array([token for line in lines for token in (*(word + " " for word in line), "\n")], object)
    word_indices = np.flatnonzero(tokens != "\n")
    remaining_bytes = megabytes * 10**6
    while remaining_bytes > 0:
        mutated, draws = tokens.copy(), random.random(len(word_indices))
        resampled, generated = (
            word_indices[draws < RESAMPLED_FRACTION],
            word_indices[draws > 1 - GENERATED_FRACTION],
        )
        mutated[resampled] = tokens[random.choice(word_indices, len(resampled))]
        mutated[generated] = list(map(generate_word, random.zipf(ZIPF_EXPONENT, len(generated)).tolist()))
        data = "".join(mutated).replace(" \n", "\n").encode()
        sys.stdout.buffer.write(data[: data.rfind(b"\n", 0, remaining_bytes) + 1])
        remaining_bytes -= len(data)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
