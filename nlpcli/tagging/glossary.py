"""Descriptions of the Penn Treebank and Universal Dependencies tags."""

from collections.abc import Sequence

PENN = {
    "CC": "coordinating conjunction: and, or, but",
    "CD": "number: 7, seven",
    "DT": "determiner: the, a, this",
    "EX": "existential there",
    "FW": "foreign word",
    "IN": "preposition or subordinating conjunction: of, because",
    "JJ": "adjective: tall",
    "JJR": "comparative adjective: taller",
    "JJS": "superlative adjective: tallest",
    "LS": "list marker: 1, a",
    "MD": "modal verb: can, should",
    "NN": "noun, singular or mass: owl, water",
    "NNS": "noun, plural: owls",
    "NNP": "proper noun, singular: Lisbon",
    "NNPS": "proper noun, plural: Vikings",
    "PDT": "word before a determiner: all (the owls)",
    "POS": "possessive ending: 's",
    "PRP": "personal pronoun: she, them",
    "PRP$": "possessive pronoun: my, their",
    "RB": "adverb: quickly, not",
    "RBR": "comparative adverb: sooner",
    "RBS": "superlative adverb: most",
    "RP": "particle of a verb: (give) up",
    "SYM": "symbol: +, =",
    "TO": "to before an infinitive; in the oldest treebanks, every to",
    "UH": "interjection: oh, please",
    "VB": "verb, base form: take",
    "VBD": "verb, past tense: took",
    "VBG": "verb, gerund or present participle: taking",
    "VBN": "verb, past participle: taken",
    "VBP": "verb, present, not third person singular: (we) take",
    "VBZ": "verb, present, third person singular: takes",
    "WDT": "wh-determiner: which",
    "WP": "wh-pronoun: who, what",
    "WP$": "possessive wh-pronoun: whose",
    "WRB": "wh-adverb: where, how",
    ".": "end of a sentence: . ? !",
    ",": "comma, or other punctuation inside a sentence",
    ":": "colon, semicolon or dash",
    "``": "opening quote",
    "''": "closing quote",
    "-LRB-": "opening bracket",
    "-RRB-": "closing bracket",
    "$": "currency sign",
    "#": "pound sign",
    "ADD": "web or e-mail address",
    "AFX": "affix written apart: mid (- May)",
    "GW": "first part of a word that was wrongly split",
    "HYPH": "hyphen inside a compound",
    "NFP": "decorative punctuation or emoticon: *** :)",
    "XX": "unintelligible",
}

UNIVERSAL = {
    "ADJ": "adjective",
    "ADP": "preposition or postposition",
    "ADV": "adverb",
    "AUX": "auxiliary verb or copula",
    "CCONJ": "coordinating conjunction",
    "DET": "determiner",
    "INTJ": "interjection",
    "NOUN": "common noun",
    "NUM": "numeral",
    "PART": "particle",
    "PRON": "pronoun",
    "PROPN": "proper noun",
    "PUNCT": "punctuation",
    "SCONJ": "subordinating conjunction",
    "SYM": "symbol",
    "VERB": "verb",
    "X": "other",
}


def get_tag_meanings(tags: Sequence[str]) -> dict[str, str]:
    """Return the descriptions of `tags`, or none unless 90% of them belong to one known tag set."""
    for glossary in (PENN, UNIVERSAL):
        meanings = {tag: glossary[tag] for tag in tags if tag in glossary}
        if len(meanings) >= 0.9 * len(tags):
            return meanings
    return {}
