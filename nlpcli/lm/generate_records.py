"""The `generate` method of every language model, n-gram or neural."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from nlpcli.arguments import PositiveInt, Seed, reject_arguments
from nlpcli.errors import UsageError
from nlpcli.records.arguments import READ_PARAMETERS, Data, create_source
from nlpcli.records.batch import Batch
from nlpcli.records.shapes import apply_filter
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream
from nlpcli.text.arguments import TextArguments, create_text_options
lazy from nlpcli.lm.prompts import TextGenerator

_SAMPLING_PARAMETERS = ("temperature", "top_k", "top_p", "seed", "smoothed")
_TOKEN_BATCH_SIZE = 50_000
_ESTIMATED_PROMPT_BYTES = 32


class GenerateArguments(TextArguments, total=False):
    """The options that `ngram-generate` and `generate` share; see `NgramModel.generate`."""

    prompt: str | None
    count: PositiveInt
    max_tokens: PositiveInt
    temperature: float
    top_k: PositiveInt | None
    top_p: float
    greedy: bool
    next: PositiveInt | None
    seed: Seed | None
    prefix: str | None


class _PromptSource(Source, frozen=True):
    """Makes a batch of each record in `items`. They are not the user's, so errors get no location."""

    def map[Result](self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Yield `function` of each batch."""
        return (function(Batch([record])) for record in self.items or ())


def generate_records(
    create_generator: Callable[..., TextGenerator], data: Data | None, options: Mapping[str, Any]
) -> RecordStream:
    """Return the continuations of the prompts in `data`, or of a single prompt if that is None.

    `options` are `GenerateArguments`. `create_generator` is called with the Source, and with the sampling
    options that are set.
    """
    sampling = _get_sampling_arguments(options)
    text_options = create_text_options(options)
    reject_arguments(
        "is not for generation, which draws its samples in order", cluster=options.get("cluster")
    )
    if data is None:
        unused = {name: options.get(name) for name in (*READ_PARAMETERS, "field") if name != "jobs"}
        reject_arguments("is for prompts that come as records", **unused)
    elif options.get("prompt") is not None:
        raise UsageError("give `prompt` or records of prompts, not both")
    source = create_source([] if data is None else data, options, text_options.field)
    generator = create_generator(source, **sampling)
    count, max_tokens = options.get("count", 1), options.get("max_tokens", 50)
    batch_size = max(1, _TOKEN_BATCH_SIZE // max_tokens)

    def continue_batch(batch: Batch, copy_count: int = count) -> Batch:
        if options.get("next"):
            return generator.add_next_tokens(batch, text_options, options["next"])
        return generator.extend_prompts(batch, text_options, max_tokens, copy_count)

    def continue_prompt(batch: Batch) -> Batch:
        [first_id] = batch.get_raw_values("id")
        output = continue_batch(batch, min(batch_size, count + 1 - first_id))
        return output.set_fields({"id": range(first_id, first_id + len(output))})

    if data is None:
        prompt = options.get("prompt") or ""
        records = ({"id": first_id, "prompt": prompt} for first_id in range(1, count + 1, batch_size))
        return RecordStream(_PromptSource(items=records), continue_prompt, options.get("prefix"))
    # One random number generator serves all records in order.
    source = source.replace(jobs=1, batch_bytes=max(1, _ESTIMATED_PROMPT_BYTES * batch_size // count))
    return RecordStream(source, partial(apply_filter, continue_batch, sequential=True), options.get("prefix"))


def _get_sampling_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sampling `options` that are set, after rejecting those that would have no effect."""
    sampling = {name: options[name] for name in _SAMPLING_PARAMETERS if options.get(name) is not None}
    if options.get("next"):
        unused = {name: options.get(name) for name in ("count", "max_tokens", "greedy")}
        reject_arguments("cannot go with `next`, which samples nothing", **unused, **sampling)
    if options.get("greedy"):
        reject_arguments("cannot go with `greedy`", **sampling)
        return {"temperature": 0}
    if sampling.get("temperature") == 0:
        unused = {name: sampling.get(name) for name in ("top_k", "top_p", "smoothed")}
        reject_arguments("cannot go with `temperature=0`, which is greedy", **unused)
    return sampling
