"""Random texts built from the fragments that the tokenizer's rules match."""

from hypothesis import strategies as st

WORDS = (
    "a b I A n t s N v w p m x C D Ph et al co e www mailto http com De de can not No Mr etc The Thanks em pm"
)
MARKS = "0 1 3 12 555 1990 :// n't 's . ... , ; : ! ? ' ’ \" “ ( ) [ ] - − _ + @ # / & * = ^ < > ` $"
OTHERS = "é É \u0301 中 カ ー の 。 」 👍 🏽 \u200d \ufe0f 🇧 … — · ½ ٣ ‼ ก ა ´ ʼ ． ３ と 「 说"
FRAGMENTS = [*f"{WORDS} {MARKS} {OTHERS}".split(" "), *"....      \n\t\u2029", "\r\n"]

# Drawing from a few fragments at a time makes their rare combinations likely.
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=2, max_size=12).flatmap(
    lambda subset: st.lists(st.sampled_from(subset), max_size=14).map("".join)
)
