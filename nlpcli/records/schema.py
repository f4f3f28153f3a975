"""The record schema: one row for each field that nlpcli reads or writes. No other list of fields exists."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

Label = str | int | float | bool

GOLD_PREFIX = "gold_"
ORIGINAL_PREFIX = "original_"
CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

type _Scope = Literal["document", "token", "span"]
type _Unit = Literal["code point", "token"]


class Field(msgspec.Struct, frozen=True):
    """A row of the schema. The names in it take the prefix of the field, as in `nb_prediction`."""

    name: str
    type: Any
    """A msgspec type. A value of another type is the user's."""
    description: str
    scope: _Scope = "document"
    """A token-scoped list has one item for each token. Each item of a span-scoped list has a position: it is
    an index, a [start, end) pair, an object with `start` and `end`, or a list of pairs."""
    unit: _Unit | None = None
    """What the positions in the items count. Token-scoped token positions count from 1, and 0 is none."""
    derived_from: tuple[str, ...] = ()
    """The fields whose replacement makes the value stale."""
    companions: tuple[tuple[str, ...], ...] = ()
    """The value is provably nlpcli's if the record has all the fields of one of these groups."""
    signature: str | None = None
    """The value is provably nlpcli's if this regular expression matches the start of `prep`."""
    keys_from: str | None = None
    """An object is provably nlpcli's only if it has the same keys as this field."""
    conllu: str | None = None
    is_reference: bool = False
    """Whether a value that is replaced moves to `gold_NAME`."""
    is_input: bool = False
    """Whether the user supplies the value, so that the command that reads it checks its type."""
    is_caseless: bool = False
    """Whether a CSV header may have the name in any letter case. Such a name identifies a header row."""
    is_trimmed: bool = False
    """Whether spaces around the value in a CSV cell are removed."""
    copied_to: str | None = None
    """The field in which a command that replaces the value may preserve it."""

    @property
    def needs_tokens(self) -> bool:
        """Whether the value has its shape only beside a list of tokens."""
        return (self.scope == "token" and self.name != "tokens") or self.unit == "token"


# These aliases are evaluated on first use, which keeps their regular expressions out of the start-up time.
type _Count = Annotated[int, Meta(ge=0)]
type _Pair = tuple[int, int]
type _Array = list[msgspec.Raw]
type _Proportions = Annotated[list[Annotated[float, Meta(ge=0, le=1)]], Meta(min_length=1)]
type _Tree = Annotated[str, Meta(pattern=r"^\s*\(")]
type _Fallback = Annotated[str, Meta(pattern="^(no words|no derivation|too long:|unknown word:)")]
type _Links = (
    Annotated[str, Meta(pattern=r"^\s*+(\d++[-?pP]\d++\s*+)*+$")]
    | list[Annotated[str, Meta(pattern=r"^\d+[-?pP]\d+$")] | _Pair]
)
type _Part = Literal["train", "dev", "test"]
type _Stop = Literal["end", "length"]
_Weights = dict[str, float]


class _Hit(msgspec.Struct):
    score: float


class _Parse(msgspec.Struct):
    tree: str
    logprob: float | None


class _Contribution(msgspec.Struct):
    term: str
    contribution: float | None


class _TokenScore(msgspec.Struct):
    token: str
    surprisal: float | None


class _NextToken(msgspec.Struct):
    token: str
    probability: float


_OWN_TOKENS = r"(?!given($|\+bow))"
_OWN_BAG = r".*\+bow(\+|$)"
_TEXT = ("text",)
_TOKENS = ("text", "tokens")
_BAG = ("text", "tokens", "prep")
_CLASSIFIED = (("prediction", "probabilities", "known"),)
_REGRESSED = (("prediction", "prediction_interval", "known"), ("prediction", "topics", "known"))
_EXPLAINED = (("probabilities", "runner_up", "explanation"),)
_SCORED = (("logprob", "perplexity", "oov", "scored"),)
_PARSED = (("tree", "logprob", "oov"),)
_TAGGED = (("tags", "unknown"),)
_EMBEDDED = (("vector", "vector_model"),)
_PER_PIECE = (("pieces", "vectors"),)
_ATTENDED = (("attention", "pieces"),)
_ATTENDED_MATRICES = (("attention", "output", "scores"),)
_GENERATED = (("prompt", "stop"),)
_CHUNKED = (("chunk", "offset"),)
_IDENTIFIED = (("language", "language_probability"),)
_MATCHED = (("left", "match", "right", "offset"),)
_MEASURED = (("length_characters", "length_words", "letter_fraction"),)
_SPLIT = (("sentence", "offset"),)

# fmt: off
_ROWS = (
    Field("id", Any, "the record's identifier; by default its line number", is_input=True, is_caseless=True,
          is_trimmed=True),
    Field("file", Any, "the input file's name, if one was named", is_input=True),
    Field("text", Any, "the document", is_input=True, is_caseless=True, copied_to="prompt"),
    Field("label", Any, "the document's class", is_input=True, is_caseless=True, is_trimmed=True),
    Field("source", Any, "the source side of a sentence pair", is_input=True, is_caseless=True),
    Field("target", Any, "the target side of a sentence pair", is_input=True, is_caseless=True),
    Field("conllu", str, "the lines of a sentence that was read from CoNLL-U"),
    Field("sentence", _Count, "a sentence's index in its document, from 0", companions=_SPLIT),
    Field("chunk", _Count, "a chunk's index in its document, from 0", companions=_CHUNKED),
    Field("offset", _Count, "the start of a sentence, chunk or match in its document, in code points",
          companions=_SPLIT + _CHUNKED + _MATCHED),
    Field("left", str, "the text before `match`", companions=_MATCHED),
    Field("match", str, "an occurrence of a query, from `concordance`", companions=_MATCHED),
    Field("right", str, "the text after `match`", companions=_MATCHED),
    Field("part", _Part, "`train`, `dev` or `test`, from `split`"),
    Field("fold", _Count, "the fold from 1, from `split --folds`"),
    Field("duplicate_of", Label | None, "the id of the record that this one repeats, from `dedup --mark`"),
    Field("duplicate_file", str, "the `file` of that record"),
    Field("duplicate_against", bool, "whether that record is from `dedup --against`"),

    Field("length_characters", _Count, "the number of code points, from `stats --per-record`",
          derived_from=_TEXT, companions=_MEASURED),
    Field("length_words", _Count, "the number of words",
          derived_from=_TEXT, companions=_MEASURED),
    Field("mean_word_length", float, "the mean number of code points in a word",
          derived_from=_TEXT, companions=_MEASURED),
    Field("letter_fraction", float, "the fraction of non-space characters that are letters",
          derived_from=_TEXT, companions=_MEASURED),
    Field("digit_fraction", float, "the fraction of non-space characters that are digits",
          derived_from=_TEXT, companions=_MEASURED),
    Field("stopword_fraction", float, "the fraction of words that are stop words",
          derived_from=_TEXT, companions=_MEASURED),
    Field("repeated_line_fraction", float, "the fraction of lines that repeat an earlier one",
          derived_from=_TEXT, companions=_MEASURED),
    Field("repeated_ngram_fraction", float, "the fraction of n-grams that repeat an earlier one",
          derived_from=_TEXT, companions=_MEASURED),

    Field("prep", str, "the preprocessing steps that made `tokens` or `bow`", derived_from=("tokens",),
          signature=""),
    Field("tokens", list[str], "words or subwords", "token", derived_from=_TEXT, signature=_OWN_TOKENS,
          conllu="form", is_reference=True, is_caseless=True),
    Field("spans", list[_Pair], "each token's `[start, end)` in code points", "token", "code point", _TOKENS,
          signature=_OWN_TOKENS),
    Field("token_ids", list[int], "subword ids", "token", derived_from=_TOKENS,
          signature=r"(?!(given|penn|unicode|whitespace|char|german|french|spanish)($|\+))"),
    Field("bow", _Weights, "`{term: count}`", derived_from=_BAG, signature=_OWN_BAG),
    Field("tfidf", _Weights, "`{term: weight}`", derived_from=(*_BAG, "bow"), signature=_OWN_BAG),
    Field("one_hot", list[list[float]], "a row for each term, from `bow --one-hot`",
          derived_from=(*_BAG, "bow"), signature=_OWN_BAG),

    Field("tags", list[str | int], "part-of-speech or other tags", "token", derived_from=_TOKENS,
          companions=_TAGGED, conllu="xpos", is_reference=True, is_caseless=True),
    Field("confidence", list[float], "each tag's probability", "token", derived_from=(*_TOKENS, "tags"),
          companions=_TAGGED),
    Field("unknown", list[_Count], "the indices of the tokens that the tagger does not know", "span", "token",
          _TOKENS, _TAGGED),
    Field("tree", _Tree, "a parse in Penn brackets", derived_from=_TOKENS, companions=_PARSED,
          is_reference=True, is_caseless=True),
    Field("parses", list[_Parse], "the best parses, as `{tree, logprob}`", derived_from=(*_TOKENS, "tree"),
          companions=_PARSED),
    Field("fallback", _Fallback, "why `tree` is not a real parse", derived_from=(*_TOKENS, "tree"),
          companions=_PARSED),
    Field("sentence_logprob", float, "the log probability of all parses", derived_from=(*_TEXT, "tree"),
          companions=_PARSED),
    Field("brackets", dict[str, msgspec.Raw], "bracket counts, from `eval trees --per-sentence`"),

    Field("prediction", Label | list[Label] | None, "the predicted label, list of labels or number",
          derived_from=_TEXT, companions=_CLASSIFIED + _REGRESSED, is_caseless=True),
    Field("prediction_interval", list[float], "the 95% range of the true number",
          derived_from=(*_TEXT, "prediction"), companions=_REGRESSED),
    Field("probabilities", _Weights, "`{label: probability}`", derived_from=_TEXT, companions=_CLASSIFIED),
    Field("known", _Count, "the number of terms that the model knows", derived_from=_TEXT,
          companions=_CLASSIFIED + _REGRESSED + _EMBEDDED),
    Field("scores", dict[str, float | None] | list[_Array], "class or attention scores before the softmax",
          derived_from=(*_TEXT, "prediction"), companions=_CLASSIFIED + _ATTENDED_MATRICES,
          keys_from="probabilities"),
    Field("runner_up", Label, "the second most probable label", derived_from=(*_TEXT, "prediction"),
          companions=_EXPLAINED),
    Field("explanation", list[_Contribution], "the decisive terms, as `{term, contribution}`",
          derived_from=(*_TEXT, "prediction"), companions=_EXPLAINED + _CLASSIFIED + _REGRESSED),
    Field("language", str, "an ISO 639-1 code, or `und`", derived_from=_TEXT, companions=_IDENTIFIED),
    Field("language_probability", float, "the probability of `language`", derived_from=_TEXT,
          companions=_IDENTIFIED),
    Field("languages", _Weights, "`{language: probability}`, best first", derived_from=(*_TEXT, "language"),
          companions=_IDENTIFIED),
    Field("topics", _Proportions, "topic proportions", derived_from=_TEXT),
    Field("hits", list[_Hit], "search results as `{id, score}`, best first", derived_from=_TEXT),
    Field("vector", list[float], "a dense vector", derived_from=_TEXT, companions=_EMBEDDED),
    Field("vector_model", str, "the model that made `vector`", derived_from=(*_TEXT, "vector"),
          companions=_EMBEDDED),
    Field("vectors", list[list[float] | None], "a vector for each of `pieces`", derived_from=_TEXT,
          companions=_PER_PIECE),

    Field("logprob", float, "the natural log of the probability", derived_from=_TEXT,
          companions=_SCORED + _PARSED),
    Field("perplexity", float, "the perplexity per token", derived_from=_TEXT, companions=_SCORED),
    Field("oov", _Count, "the number of unknown tokens", derived_from=_TEXT, companions=_SCORED + _PARSED),
    Field("scored", _Count, "the number of scored tokens", derived_from=_TEXT, companions=_SCORED),
    Field("per_token", list[_TokenScore], "each token's surprisal", derived_from=(*_TEXT, "perplexity"),
          companions=_SCORED),
    Field("prompt", str, "the text that generation started from", companions=_GENERATED),
    Field("stop", _Stop, "why generation stopped: `end` or `length`",
          companions=_GENERATED),
    Field("next", list[_NextToken], "the most probable next tokens", derived_from=_TEXT),

    Field("pieces", list[str], "a model's subwords", derived_from=_TEXT, companions=_ATTENDED + _PER_PIECE),
    Field("source_pieces", list[str], "a translation model's source subwords", derived_from=_TEXT,
          companions=_ATTENDED),
    Field("attention", list[_Array], "attention weights; each row sums to 1", derived_from=_TEXT,
          companions=(*_ATTENDED, ("attention", "output"))),
    Field("top", list[_Array], "the strongest keys of each row", derived_from=(*_TEXT, "attention"),
          companions=(("attention",),)),
    Field("window", _Count, "the index of a long text's window", companions=_ATTENDED),
    Field("q", list[_Array], "attention queries"),
    Field("k", list[_Array], "attention keys"),
    Field("v", list[_Array], "attention values"),
    Field("output", list[_Array], "the values weighted by `attention`", derived_from=_TEXT,
          companions=(("attention",),)),

    Field("translation", str, "`source`, or `text`, in another language", derived_from=_TEXT),
    Field("source_tokens", list[str], "the tokens of `source`", is_reference=True),
    Field("target_tokens", list[str], "the tokens of `target`", is_reference=True),
    Field("links", _Links, "word alignments, such as `0-0 1-2`", is_reference=True),
)
# fmt: on

FIELDS = {field.name: field for field in _ROWS}


@lru_cache(4096)
def find_field(name: str) -> tuple[str, Field] | None:
    """Return the prefix and the field of `name`, such as `gold_` and `tags`, or None if there is no row."""
    # No field name has more than three words.
    words = name.rsplit("_", 3)
    for start in range(len(words)):
        if field := FIELDS.get("_".join(words[start:])):
            return name.removesuffix(field.name), field
    return None


def get_conllu_fields() -> dict[str, str]:
    """Return the name of the field that each CoNLL-U column holds, for the columns that have one."""
    return {field.conllu: field.name for field in FIELDS.values() if field.conllu}


def get_cell_starts(name: str) -> str:
    """Return the characters that start a JSON cell in the CSV column `name`, or "" if its cells are text."""
    prefix, field = find_field(name) or ("", None)
    if field is None or field.is_input:
        return ""
    json_type = msgspec.inspect.type_info(field.type)
    types = {type(member) for member in getattr(json_type, "types", [json_type])}
    # A name such as `byte_offset` is the user's: only derived fields and references take a prefix.
    if msgspec.inspect.StrType in types or (prefix and not (field.derived_from or field.is_reference)):
        return ""
    if types & {msgspec.inspect.ListType, msgspec.inspect.DictType}:
        return "[{"
    return "-0123456789" if types & {msgspec.inspect.IntType, msgspec.inspect.FloatType} else ""
