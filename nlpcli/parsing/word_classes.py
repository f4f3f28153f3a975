"""Classes that replace the words that a grammar does not have."""

UNKNOWN = "<unk>"


def get_word_shape(word: str) -> str:
    """Return the shape of `word`: alnum, number, symbol, upper, title or lower."""
    if any(map(str.isdigit, word)):
        return "alnum" if any(map(str.isalpha, word)) else "number"
    if not any(map(str.isalpha, word)):
        return "symbol"
    if word.isupper():
        return "upper"
    return "title" if word[0].isupper() else "lower"


def get_word_classes(word: str, is_first: bool = False) -> list[str]:
    """Return the classes of `word`, from the most specific, such as <unk-lower-hyphen-ed>, to <unk>.

    `is_first` marks a sentence-initial word.
    """
    shape = get_word_shape(word)
    form = shape + "-first" * (is_first and shape == "title") + "-hyphen" * ("-" in word[1:-1])
    has_suffix = shape in ("lower", "title")
    suffixes = [word[-size:].lower() for size in (3, 2, 1) if has_suffix and len(word) > size + 1]
    return [*(f"<unk-{form}-{suffix}>" for suffix in suffixes), f"<unk-{form}>", UNKNOWN]


def mark_initial_words(words: list[str]) -> list[bool]:
    """Return whether each of `words` is sentence-initial: first, or after an opening quote or a colon."""
    return [index == 0 or words[index - 1] in ("``", "`", ":") for index in range(len(words))]


def is_word_class(terminal: str) -> bool:
    """Return whether `terminal` is an unknown-word class."""
    return terminal == UNKNOWN or (terminal.startswith("<unk-") and terminal.endswith(">"))
