"""Stop word lists: the built-in ones, and the reader for a user's own."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache
lazy from importlib.resources import files

from nlpcli.errors import DataError
from nlpcli.text.languages import LANGUAGES
from nlpcli.text.normalization import fold_term

# Function words only, so that no topic word is dropped. Clitics are in their Penn token form.
_DETERMINERS = """
    a an the this that these those each every either neither some any no all both few many much more most
    less least other others another such own same several enough
"""
_PRONOUNS = """
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she
    her hers herself it its itself they them their theirs themselves someone somebody something anyone
    anybody anything everyone everybody everything nobody nothing none
"""
_QUESTION_WORDS = "what which who whom whose when where why how whatever whichever whoever whenever wherever"
_AUXILIARIES = """
    be am is are was were been being have has had having do does did doing done will would shall should can
    cannot could may might must ought
"""
_PREPOSITIONS = """
    about above across after against along among amongst around as at before behind below beneath beside
    besides between beyond by despite down during except for from in inside into near of off on onto out
    outside over per since through throughout till to toward towards under until up upon via with within
    without
"""
_CONJUNCTIONS = "and but or nor so yet if unless because although though while whereas whether than"
_ADVERBS = """
    not also again already always else even ever here there hence however just never now often once only
    quite rather still then therefore thus too very
"""
_CLITICS = "'s 'm 'd 're 've 'll n't nt ca wo sha"
_CONTRACTIONS = """
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd she'll
    it's it'd it'll they're they've they'd they'll that's there's here's what's who's let's isn't aren't
    wasn't weren't hasn't haven't hadn't don't doesn't didn't won't wouldn't shan't shouldn't can't couldn't
    mustn't ain't
"""


def parse_list(text: str, legacy_rules: bool = False) -> frozenset[str]:
    """Return the words of the stop word list `text`, lower-cased and composed, with both apostrophes.

    White space, commas or semicolons separate them, and they may be quoted, as in a CSV file or a JSON array.
    A line that starts with `# `, and what follows ` | ` as in Snowball's lists, are comments. Unless
    `legacy_rules` is set, so is what follows ` # `, and the list may be a Python set or tuple.
    """
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").lower()).replace("’", "'")
    if not legacy_rules:
        text = re.sub(r"""[ \t]#[ \t].*|\w*[({]+(?=\s*['"]\w)|(?<=\w['"])[)}]+""", " ", text)
    words: set[str] = set()
    for entry in re.sub(r"(?m)^#+[ \t].*|(?:^|[ \t])\|[ \t].*", "", text).split():
        # An entry with no letter or digit is a punctuation mark, and is not split.
        parts = re.split(r"""[;"\[\]]|,(?!\d)""", entry) if re.search(r"\w", entry) else [entry]
        words.update(re.sub(r"^'(.+)'$", r"\1", part) for part in parts if part)
    return frozenset(_with_both_apostrophes(words))


def _with_both_apostrophes(words: set[str]) -> set[str]:
    return words | {word.replace("'", "’") for word in words}


_ENGLISH = (
    _DETERMINERS,
    _PRONOUNS,
    _QUESTION_WORDS,
    _AUXILIARIES,
    _PREPOSITIONS,
    _CONJUNCTIONS,
    _ADVERBS,
    _CLITICS,
    _CONTRACTIONS,
)
BUILT_IN: dict[str, frozenset[str]] = {
    "english": frozenset(_with_both_apostrophes(set(" ".join(_ENGLISH).split())))
}
"""The lists that an index's ranking skips by default. Stored indexes depend on this set of names."""

# In running text, its own language's list covers a fifth to a half of the tokens.
_MIN_COVERAGE = 0.1
_MIN_DISTINCT_MATCHES = 3


@cache
def load_list(name: str) -> frozenset[str]:
    """Return the built-in stop word list of the language `name`, one of `LANGUAGES`."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name not in LANGUAGES:
        raise DataError(f'there is no built-in list of stop words "{name}"')
    return parse_list(files("nlpcli.text").joinpath("stop_lists", f"{name}.txt").read_text("utf-8"))


def guess_stop_list(word_counts: Mapping[str, float]) -> str | None:
    """Return the name of the built-in list that fits a corpus, or None if none covers a tenth of its words.

    `word_counts` maps the corpus's unstemmed words, or just the most frequent ones, to their counts.
    """
    counts = [(fold_term(word.lower()), count) for word, count in word_counts.items()]
    total = sum(count for word, count in counts if any(map(str.isalpha, word)))
    best_name, best_count = None, _MIN_COVERAGE * total
    # English wins a tie.
    for name in dict.fromkeys(("english", *LANGUAGES)):
        entries = set(map(fold_term, load_list(name)))
        matches = [count for word, count in counts if word in entries]
        if len(matches) >= _MIN_DISTINCT_MATCHES and sum(matches) > best_count:
            best_name, best_count = name, sum(matches)
    return best_name
