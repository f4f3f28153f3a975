"""Character classes that depend on the neighbouring characters, or that only the sentence splitter uses.

They extend those of `nlpcli.text.characters`. `penn.resolve_ambiguous_codes` replaces the first three.
"""

from nlpcli.text import characters
from nlpcli.text.kernels.character_classes import CharacterClassifier

ACCENT, MODIFIER_APOSTROPHE, FULLWIDTH_POINT, PARTICLE, SPEECH_VERB = range(200, 205)

_CODES = {
    **dict.fromkeys("´′＇", ACCENT),
    "ʼ": MODIFIER_APOSTROPHE,
    "．": FULLWIDTH_POINT,
    # Japanese and Chinese particles, which attach a quotation to the rest of its sentence.
    **dict.fromkeys("とっのをがはに的", PARTICLE),
    **dict.fromkeys("说說问問道喊答叫", SPEECH_VERB),
}


def _classify_character(char: str) -> int:
    return _CODES.get(char) or characters.PENN.classify_texts([char]).codes.strip(b"\0")[0]


CLASSIFIER = CharacterClassifier(_classify_character)
