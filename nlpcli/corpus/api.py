"""The public functions that work on a corpus as a whole."""

from collections.abc import Iterator
from typing import Annotated, Unpack

from msgspec import Meta

from nlpcli.arguments import FilePath, Name, Seed, check_arguments, reject_arguments
from nlpcli.corpus.split_files import list_split_paths, write_split_files
from nlpcli.corpus.splitting import split_by_hash, split_dataset
from nlpcli.errors import UsageError
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.records.batch import Batch
from nlpcli.records.formats.extensions import Compression, get_file_suffix
from nlpcli.records.sink import TABULAR_FORMATS, OutputFormat, Sink
from nlpcli.records.stream import RecordIterator

type _Fraction = Annotated[float, Meta(gt=0, lt=1)]

_DEFAULT_TEST_FRACTION = 0.2


@check_arguments
def split_records(
    data: Data,
    *,
    test: _Fraction | None = None,
    dev: _Fraction | None = None,
    folds: Annotated[int, Meta(ge=2, le=100)] | None = None,
    output_dir: FilePath | None = None,
    to: OutputFormat | None = None,
    compress: Compression | None = None,
    hash: bool = False,
    id_field: Name | None = None,
    no_stratify: bool = False,
    group_field: Name | None = None,
    no_group: bool = False,
    label_field: Name | None = None,
    seed: Seed = 0,
    **options: Unpack[ReadArguments],
) -> RecordIterator:
    """Return the records of `data` in order, each with a random `part` (train, dev or test) or `fold`.

    Args:
        data: A path, an iterable of strings or dicts, or a data frame.
        test: The fraction of the records in the test part; 0.2 by default.
        dev: The fraction in a dev part; by default there is none.
        folds: Make this many equal folds instead, numbered from 1.
        output_dir: Write each part to a file in this directory, and return a record for each file instead.
        to: The format of those files; JSONL by default.
        compress: The compression of those files.
        hash: Assign each record by a hash of `seed` and its id, or its `group_field`, so that added records
            move no others. The fractions are then approximate, and the labels are ignored.
        id_field: The field that `hash` reads; by default `id`, else `_id`.
        no_stratify: Ignore the labels. Otherwise each part gets its fraction of each label.
        group_field: Keep the records with the same value of this field in one part.
        no_group: Let the sentences of a document go to different parts.
        label_field: The field to stratify by; by default `label`, where records have it.
        seed: The random seed.
        options: How to read files, as for `read_records`.
    """
    if no_stratify:
        reject_arguments("cannot be combined with `no_stratify`", label_field=label_field)
    if no_group:
        reject_arguments("cannot be combined with `no_group`", group_field=group_field)
    if output_dir is None:
        reject_arguments("is the format of the files in `output_dir`, which is not set", to=to)
        reject_arguments("is for the files in `output_dir`, which is not set", compress=compress)
    if not hash:
        reject_arguments("is for `hash`", id_field=id_field)
    else:
        reject_arguments("cannot be combined with `hash`, which does not stratify", label_field=label_field)
    if group_field:
        reject_arguments("cannot be combined with `group_field`, which is hashed instead", id_field=id_field)
    proportions = _get_proportions(test, dev, folds)
    names = list(proportions)
    # The lines of CoNLL-U show where a document starts.
    source = create_source(data, options, label_field, group_field, id_field).replace(keep_conllu=True)
    stratum_field = None if no_stratify else label_field or "label"
    weights = list(proportions.values())
    pending_split = (
        split_by_hash(source, weights, seed, group_field or id_field, not no_group)
        if hash
        else split_dataset(source, weights, seed, stratum_field, bool(label_field), group_field, not no_group)
    )
    if output_dir is not None:
        sink = Sink(format=to or "jsonl", tagset=source.tagset, columns=source.columns, source=source)
        stems = [f"fold-{name}" if folds else str(name) for name in names]
        paths = list_split_paths(source, str(output_dir), stems, get_file_suffix(sink.format, compress))
        hidden_fields = ["conllu"] * (to in TABULAR_FORMATS and source.may_read_conllu)
        with pending_split as split:
            write_split_files(split, sink, paths, hidden_fields)
        counts = map(split.indices.count, range(len(paths)))
        return RecordIterator(
            [Batch([{"file": path, "n": n} for path, n in zip(paths, counts, strict=True)])]
        )

    def add_split_names() -> Iterator[Batch]:
        with pending_split as split:
            for batch, indices in split.read_batches():
                yield batch.answer({"fold" if folds else "part": [names[index] for index in indices]})

    return RecordIterator(add_split_names(), source)


def _get_proportions(test: float | None, dev: float | None, folds: int | None) -> dict[str | int, float]:
    if folds:
        reject_arguments("cannot be combined with `folds`", test=test, dev=dev)
        return dict.fromkeys(range(1, folds + 1), 1)
    test = test or _DEFAULT_TEST_FRACTION
    if test + (dev or 0) >= 1:
        raise UsageError(f"`test` and `dev` leave nothing for training, got {test} and {dev}")
    return {"train": 1 - test - (dev or 0), **({"dev": dev} if dev else {}), "test": test}
