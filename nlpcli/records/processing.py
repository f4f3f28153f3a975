"""Parses a chunk of input, applies a function to its records, and locates the bad ones."""

from collections.abc import Callable

from nlpcli.errors import DataError, ModelError, NlpcliError, collect_warnings
from nlpcli.execution.runner import Outcome, pause_gc
from nlpcli.records.batch import Batch
from nlpcli.records.chunks import Chunk
from nlpcli.records.shapes import map_uniform


@pause_gc()
def process_chunk[Result](
    function: Callable[[Batch], Result], skip_bad: bool, chunk: Chunk
) -> Outcome[Result]:
    """Return the outcome of `function` on the records of `chunk`, without the bad ones if `skip_bad`.

    After a DataError the chunk is bisected, so `function` never has to identify the bad record.
    """
    outcome: Outcome[Result] = Outcome(sum(block.size for block in chunk))
    pending = [[block.split_lines() for block in chunk]]
    while pending and not outcome.error:
        blocks = pending.pop()
        try:
            with collect_warnings() as warnings:
                rows = [row for block in blocks for row in block.parse(block.raw_records, block.line_numbers)]
                if rows:
                    outcome.results += [result for _, result in map_uniform(function, Batch(rows))]
            outcome.warnings += warnings
        except ModelError as error:
            outcome.error = error
        except DataError as error:
            if len(blocks) > 1:
                pending += [blocks[len(blocks) // 2 :], blocks[: len(blocks) // 2]]
            elif len(blocks[0].raw_records) > 1:
                pending += [[half] for half in reversed(blocks[0].split_in_half())]
            else:
                message = f"{blocks[0].name}:{blocks[0].line_numbers[0] + error.line_offset}: {error}"
                if skip_bad and error.skippable:
                    outcome.skipped_count += 1
                    outcome.first_skipped = outcome.first_skipped or message
                else:
                    outcome.error = DataError(message)
        except NlpcliError as error:
            outcome.error = error
    return outcome
