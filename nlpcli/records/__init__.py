"""Reads, processes and writes records."""

from nlpcli.records.batch import ABSENT, Batch, Label, MixedBatch, Record, label_to_string
from nlpcli.records.sink import Sink
from nlpcli.records.source import Source

__all__ = ["ABSENT", "Batch", "Label", "MixedBatch", "Record", "Sink", "Source", "label_to_string"]
