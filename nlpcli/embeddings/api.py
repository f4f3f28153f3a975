"""The public functions for embeddings."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, Unpack

from msgspec import Meta

from nlpcli.arguments import FilePath, Name, PositiveInt, Probability, Seed, check_arguments, reject_arguments
from nlpcli.errors import DataError, UsageError
from nlpcli.limits import get_block_row_count
from nlpcli.records.arguments import READ_PARAMETERS, Data, ReadArguments, create_second_source, create_source
from nlpcli.records.batch import Batch
from nlpcli.records.formats.detection import get_format_by_extension
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream, normalize_prefix
from nlpcli.store.model import Model
from nlpcli.text.arguments import TextArguments, open_text_input
lazy from nlpcli.embeddings import evaluation, neighbors
lazy from nlpcli.embeddings.embed import SLOW_BATCH_BYTES, load_embedding_model, open_embedder
lazy from nlpcli.embeddings.evaluation_data import PairReader, read_questions
lazy from nlpcli.embeddings.models import WordVectors
lazy from nlpcli.embeddings.settings import EmbeddingSettings
lazy from nlpcli.embeddings.static import StaticEmbedder
lazy from nlpcli.embeddings.training import train
lazy from nlpcli.numeric.types import Float32Array
lazy from nlpcli.text.stages import read_sequences

_TEXT_STEPS = ("tokenizer", "keep_hyphens", "lower", "stopwords", "stem")


@check_arguments
def train_embeddings(
    data: Data,
    *,
    algorithm: Literal["skipgram", "cbow", "glove"] = "skipgram",
    dim: Annotated[int, Meta(ge=1, le=10_000)] = 100,
    epochs: PositiveInt | None = None,
    window: Annotated[int, Meta(ge=1, le=1000)] | None = None,
    min_count: PositiveInt = 5,
    alpha: Annotated[float, Meta(gt=0, le=10)] | None = None,
    negative: Annotated[int, Meta(ge=1, le=1000)] | None = None,
    sample: Probability | None = None,
    x_max: Annotated[float, Meta(ge=1e-3, le=1e9)] | None = None,
    center: Probability | None = None,
    seed: Seed = 0,
    **options: Unpack[TextArguments],
) -> WordVectors:
    """Train word vectors, as `nlpcli embed-train` does. None selects the algorithm's default.

    Args:
        data: The training texts or records.
        algorithm: The training objective.
        dim: The number of dimensions.
        epochs: The number of passes over `data`.
        window: The number of context words on each side.
        min_count: The minimum frequency of a word.
        alpha: The initial learning rate.
        negative: The number of negative samples for each word; not for glove.
        sample: The frequency above which words are subsampled; not for glove.
        x_max: For glove, the co-occurrence count at which a pair has full weight.
        center: The fraction of the mean vector to subtract from each vector.
        seed: The random seed. The result is reproducible only with `jobs=1`.
        options: How to read and preprocess `data`.
    """
    sizes = {"dim": dim, "epochs": epochs, "window": window, "min_count": min_count, "negative": negative}
    settings = EmbeddingSettings.from_options(
        algorithm, alpha=alpha, sample=sample, x_max=x_max, center=center, seed=seed, **sizes
    )
    source, text_options = open_text_input(data, options)
    return train(source.map(lambda batch: read_sequences(batch, text_options)), settings, source.jobs)


@check_arguments
def find_neighbors(
    data: Data | None = None,
    *,
    model: Model | FilePath | None = None,
    query: str | Sequence[str] = (),
    among: Data | None = None,
    top: PositiveInt = 10,
    prompt: str | None = None,
    prompt_name: str | None = None,
    among_prompt: str | None = None,
    id_field: Name | None = None,
    prefix: str | None = None,
    **options: Unpack[TextArguments],
) -> RecordStream:
    """Add `hits`, the nearest words or records by cosine, to each query, as `nlpcli neighbors` does.

    The hits are records of `among`; else words of `model`, if that is word vectors; else the other records of
    `data`.

    Args:
        data: The queries: texts, or records with a text or a `vector`.
        model: Word vectors or a transformer, or its name. It embeds the records that have no `vector`.
        query: One or more query texts, instead of `data`.
        among: The records to search.
        top: The number of hits for each query.
        prompt: The prefix of each query, instead of the transformer's default prompt.
        prompt_name: The name of one of the transformer's prompts.
        among_prompt: The prefix of each text of `among`, instead of the transformer's document prompt.
        id_field: The field that identifies a searched record. The default is `id`, else `_id`.
        prefix: The prefix of the added fields.
        options: How to read and preprocess `data` and `among`.
    """
    queries = (query,) if isinstance(query, str) else tuple(query)
    if data is None and not queries:
        raise UsageError("give `data` or `query`")
    source, text_options = open_text_input(Source() if data is None else data, options, id_field)
    steps = {name: getattr(text_options, name) for name in _TEXT_STEPS}
    prompts = {"prompt": prompt, "prompt_name": prompt_name, "among_prompt": among_prompt}
    if model is None:
        reason = "needs `model` to embed the text"
        reject_arguments(reason, query=queries, field=text_options.field, **steps, **prompts)
    if among is None:
        reject_arguments("needs `among`", among_prompt=among_prompt)
    documents = _open_documents(source, among, has_queries=bool(queries), is_model_on_stdin=model == "-")
    embedder = None if model is None else open_embedder(model, text_options, **prompts)
    reader = neighbors.VectorReader(
        embedder.vector_model if embedder else None, text_options.starts_from_text, id_field
    )
    batch_bytes = 2**20 if embedder is None or isinstance(embedder, StaticEmbedder) else SLOW_BATCH_BYTES

    def get_embedding(role: Literal["query", "document"] | None) -> neighbors.Embedding | None:
        return partial(embedder.vectors, role=role) if embedder else None

    transform: neighbors.WordNeighbors | neighbors.RecordNeighbors
    if documents is not None:
        read_documents = partial(reader.read_documents, embedding=get_embedding("document"))
        blocks = documents.replace(batch_bytes=batch_bytes).map(read_documents)
        transform = neighbors.RecordNeighbors(blocks, reader, top, get_embedding("query"))
        if not transform.identities:
            raise DataError(f"{', '.join(documents.paths) or '`among`'}: no records to search")
    elif isinstance(embedder, StaticEmbedder):
        reject_arguments("is for texts to embed, but a query is looked up in the model's words", **steps)
        reject_arguments(
            "is for records to search, but these hits are words; pass `among`", id_field=id_field
        )
        transform = neighbors.WordNeighbors(embedder.model, top, text_options.field, embedder.vector_model)
        batch_bytes = SLOW_BATCH_BYTES
    else:
        reject_arguments("needs records to search; name them with `among`", query=queries)
        read_documents = partial(reader.read_documents, embedding=get_embedding(None), keep_rows=True)
        blocks = source.replace(batch_bytes=batch_bytes).map(read_documents)
        records = neighbors.RecordNeighbors(blocks, reader, top)
        hits = neighbors.HitSource(jobs=source.jobs, neighbors=records, prefix=normalize_prefix(prefix))
        return RecordStream(hits, lambda batch: batch, prefix)
    if queries:
        *other_fields, field = text_options.fields or ("text",)
        empty_fields = dict.fromkeys(other_fields, "")
        source = Source(
            items=[{"id": index, **empty_fields, field: text} for index, text in enumerate(queries, 1)]
        )
    batch_bytes = min(batch_bytes, 16 * get_block_row_count(neighbors.VALUES_PER_HIT * top))
    return RecordStream(source.replace(batch_bytes=batch_bytes), transform, prefix)


def _open_documents(
    source: Source, among: Data | None, has_queries: bool, is_model_on_stdin: bool
) -> Source | None:
    """Return the Source of `among`, after checking that the inputs of `find_neighbors` are compatible."""
    if has_queries and (source.paths or source.items is not None):
        raise UsageError("`query` replaces `data`; to search a file, name it with `among`")
    if is_model_on_stdin and source.reads_stdin and not has_queries:
        raise UsageError("stdin holds the model, so give `query` or name the input files")
    if among is None:
        if has_queries:
            settings = {name: getattr(source, name) for name in READ_PARAMETERS if name != "jobs"}
            reject_arguments("is for input, which `query` replaces", **settings)
        return None
    # With `query`, the main input is not read, so `among` may be stdin.
    documents = create_second_source(source.replace(items=()) if has_queries else source, among, "among")
    if documents.reads_stdin and is_model_on_stdin:
        raise UsageError("stdin cannot hold both `among` and the model")
    is_read_alike = has_queries or isinstance(among, Source)
    return documents if is_read_alike else documents.replace(format=None, unit=None, columns=())


def _read_as_lines(source: Source) -> Source:
    """Published evaluation files have comments and irregular headers, so even CSV is read as lines."""
    formats = {source.format or get_format_by_extension(path) for path in source.paths or ["-"]}
    is_tabular = formats & {"csv", "tsv"} and not source.columns
    return source.replace(format="text" if is_tabular else source.format, jobs=1)


@check_arguments
def evaluate_similarity(
    data: Data, *, model: Model | FilePath, gold: str | None = None, **options: Unpack[ReadArguments]
) -> dict[str, Any]:
    """Return the correlations of cosines with gold similarities, as `nlpcli eval similarity` does.

    Args:
        data: Lines of two words and a score, or records with `word1`, `word2` and `score`.
        model: Word vectors or a transformer, or its name.
        gold: The field or column of the score, if it is not `score`.
        options: How to read `data`.
    """
    source, embedder = _read_as_lines(create_source(data, options, gold)), open_embedder(model)

    def embed_texts(texts: list[str]) -> Float32Array:
        if isinstance(embedder, StaticEmbedder):
            return evaluation.get_word_vectors(embedder.model, texts)
        return embedder.vectors(Batch.of({"text": text} for text in texts))

    return evaluation.score_similarity(embed_texts, list(chain.from_iterable(source.map(PairReader(gold)))))


@check_arguments
def evaluate_analogies(
    data: Data, *, model: Model | FilePath, max_words: PositiveInt = 300_000, **options: Unpack[ReadArguments]
) -> dict[str, Any]:
    """Return the accuracy of word vectors on analogies, as `nlpcli eval analogies` does.

    Args:
        data: Lines of four words, or records with `a`, `b`, `c`, `d` and optionally `section`.
        model: Word vectors, or the name of their file.
        max_words: The number of the model's first words to use.
        options: How to read `data`.
    """
    source, vectors = _read_as_lines(create_source(data, options)), load_embedding_model(model)
    if not isinstance(vectors, WordVectors):
        raise UsageError(f"analogies need word vectors, but `model` is the transformer {vectors.name}")
    questions = chain.from_iterable(source.map(partial(read_questions, headers={})))
    return evaluation.score_analogies(vectors, questions, max_words)
