"""Bags of words over the full vocabulary. This module does not import numpy, to keep start-up fast."""

from nlpcli.records import Batch
from nlpcli.text import stages
from nlpcli.text.prep import TextOptions
from nlpcli.vectors.kernels import formatting
from nlpcli.vectors.signature import update_signature


def add_bow(batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> Batch:
    """Return `batch` with the field `bow`: its term counts after the preprocessing `options`."""
    bags = stages.bags(batch, options)
    objects = formatting.format_term_objects(
        *bags.terms.get_validated_buffers(), bags.ids, bags.counts, bags.offsets
    )
    return update_signature(batch, options, bags.preprocessing, "bow").answer({"bow": objects})
