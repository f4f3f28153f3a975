"""The `align` filter, and its output as a table of linked words."""

from nlpcli.records.batch import Batch, Record
from nlpcli.text.languages import PENN_TOKENIZERS
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS
from nlpcli.text.word_indices import find_word_indices
from nlpcli.translation.settings import DecodingConfig
from nlpcli.translation.tokens import SIDES, has_own_tokens, pair_tokens
lazy from nlpcli.translation.model import Aligner


def align(
    model: Aligner,
    batch: Batch,
    options: TextOptions = NO_OPTIONS,
    decoding: DecodingConfig = DecodingConfig(),  # noqa: B008
    fields: tuple[str, str] = SIDES,
) -> Batch:
    """Add `links` from `model` to `batch`, with the token lists that they index.

    `options` configures tokenization and `decoding` symmetrization. `fields` names the source and the target.
    """
    tokens = pair_tokens(batch, options, model.preprocessing, fields)
    columns = {}
    for field, coded in zip(fields, tokens.verbatim, strict=True):
        if not has_own_tokens(batch, options, field):
            columns[f"{field}_tokens"] = coded.to_lists()
    return batch.answer({**columns, "links": model.predict_links(tokens, decoding)})


def add_word_links(
    model: Aligner, batch: Batch, options: TextOptions, decoding: DecodingConfig, fields: tuple[str, str]
) -> Batch:
    """Add `links` that index whitespace-separated words in place of Penn tokens, as Pharaoh text does.

    `model`, `batch`, `options`, `decoding` and `fields` are as for `align`.
    """
    tokens = pair_tokens(batch, options, model.preprocessing, fields)
    lines = model.predict_links(tokens, decoding)
    if all(side.preprocessing.tokenizer not in PENN_TOKENIZERS for side in tokens.verbatim):
        return batch.answer({"links": lines})
    sides = [
        map(find_word_indices, batch.get_texts(field), coded.to_lists(), strict=True)
        if coded.preprocessing.tokenizer in PENN_TOKENIZERS
        else map(range, map(len, coded.to_lists()))
        for field, coded in zip(fields, tokens.verbatim, strict=True)
    ]
    for index, (sources, targets) in enumerate(zip(*sides, strict=True)):
        if not (isinstance(sources, range) and isinstance(targets, range)):
            word_links = {(sources[i], targets[j]) for i, j in _parse_links(lines[index])}
            lines[index] = " ".join([f"{i}-{j}" for i, j in sorted(word_links)])
    return batch.answer({"links": lines})


def _parse_links(links: str) -> list[tuple[int, int]]:
    indices = list(map(int, links.replace("-", " ").split()))
    return list(zip(indices[::2], indices[1::2], strict=True))


def build_link_table(batch: Batch, fields: tuple[str, str] = SIDES) -> Batch:
    """Return a record for each link in `batch`, the output of `align` for `fields`."""
    rows = []
    for record in batch.records():
        source, target = (
            record.get(f"{batch.prefix}{field}_tokens") or record.get(f"{field}_tokens", [])
            for field in fields
        )
        identity: Record = {name: record[name] for name in ("id", "_id") if name in record}
        for i, j in _parse_links(record[f"{batch.prefix}links"]):
            rows.append({**identity, "link": f"{i}-{j}", fields[0]: source[i], fields[1]: target[j]})
    return Batch(rows)
