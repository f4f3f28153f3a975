"""Unicode's default word and grapheme boundaries (UAX #29), with the regex package's character properties."""

from nlpcli.text.characters import find_class_index
from nlpcli.text.kernels import boundaries
from nlpcli.text.kernels.character_classes import CharacterClassifier


def _build_classifier(classes: dict[str, int]) -> CharacterClassifier:
    patterns = tuple(classes)
    codes = (*classes.values(), boundaries.CODES["Other"])
    return CharacterClassifier(lambda char: codes[find_class_index(char, patterns)])


def _build_property_classes(name: str, values: str) -> dict[str, int]:
    return {rf"\p{{{name}={value}}}": boundaries.CODES[value] for value in values.split()}


# Unicode 17 took the symbols that are no emoji out of Extended_Pictographic. Keeping them in gives the same
# tokens with older and newer releases of regex.
_PICTOGRAPH = (
    r"[\p{Extended_Pictographic}\u2388\u2600-\u2605\u2607-\u2612\u2614-\u2685\u2690-\u2705\u2708-\u2712"
    r"\u2763-\u2767\U0001f000-\U0001f0ff\U0001f10d-\U0001f10f\U0001f12f\U0001f16c-\U0001f171"
    r"\U0001f1ad-\U0001f1e5\U0001f249-\U0001f3fa\U0001f400-\U0001f53d\U0001f546-\U0001f64f"
    r"\U0001f680-\U0001f6ff\U0001f774-\U0001f77f\U0001f7d5-\U0001f7ff\U0001f8ae-\U0001f8ff"
    r"\U0001fa00-\U0001faff]"
)
WORDS = _build_classifier(
    {
        rf"(?={_PICTOGRAPH})\p{{WB=ALetter}}": boundaries.CODES["Pictographic_Letter"],
        _PICTOGRAPH: boundaries.CODES["Pictograph"],
        r"\p{WB=Format}": boundaries.CODES["Extend"],
        **_build_property_classes(
            "WB", "CR LF Newline Extend ZWJ Regional_Indicator Katakana Hebrew_Letter ALetter Numeric"
        ),
        **_build_property_classes(
            "WB", "Single_Quote Double_Quote MidNumLet MidLetter MidNum ExtendNumLet WSegSpace"
        ),
        r"\s": boundaries.CODES["Space"],
    }
)
GRAPHEMES = _build_classifier(
    {
        _PICTOGRAPH: boundaries.CODES["Pictograph"],
        r"(?=\p{InCB=Linker})\P{GCB=Extend}": boundaries.CODES["Spacing_Linker"],
        **_build_property_classes("InCB", "Linker Consonant"),
        r"\u200c": boundaries.CODES["Non_Joiner"],
        **_build_property_classes(
            "GCB", "CR LF Control Extend ZWJ Regional_Indicator Prepend SpacingMark L V T LV LVT"
        ),
    }
)
