"""The names of the Snowball languages. PyStemmer accepts the aliases, but does not list them."""

_ALIASES = {
    "arabic": "ar ara",
    "armenian": "hy hye arm",
    "basque": "eu eus baq",
    "catalan": "ca cat",
    "czech": "cs ces cze",
    "danish": "da dan",
    "dutch": "nl nld dut kraaij_pohlmann",
    "english": "en eng",
    "esperanto": "eo epo",
    "estonian": "et est",
    "finnish": "fi fin",
    "french": "fr fra fre",
    "german": "de deu ger",
    "greek": "el ell gre",
    "hindi": "hi hin",
    "hungarian": "hu hun",
    "indonesian": "id ind",
    "irish": "ga gle",
    "italian": "it ita",
    "lithuanian": "lt lit",
    "nepali": "ne nep",
    "norwegian": "no nor",
    "persian": "fa fas per",
    "polish": "pl pol",
    "portuguese": "pt por",
    "romanian": "ro ron rum",
    "russian": "ru rus",
    "serbian": "sr srp",
    "sesotho": "st sot",
    "spanish": "es spa esl",
    "swedish": "sv swe",
    "tamil": "ta tam",
    "turkish": "tr tur",
    "ukrainian": "uk ukr",
    "yiddish": "yi yid",
}
LANGUAGE_TOKENIZERS = ("german", "french", "spanish")
PENN_TOKENIZERS = ("penn", *LANGUAGE_TOKENIZERS)
"""The Penn rules, alone or with a language's abbreviations and sentence rules."""
LANGUAGES = tuple(_ALIASES)
_LANGUAGE_BY_ALIAS = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}


def resolve_language(name: str) -> str:
    """Return the language that `name` is an alias of (`english` for `en`), or else `name`."""
    return _LANGUAGE_BY_ALIAS.get(name, name)
