"""Writes a filter's output to a directory, as a file for each input file. The workers write the files."""

import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, redirect_stderr
from functools import partial
from typing import Any, NamedTuple, NoReturn

import msgspec

from nlpcli.errors import NlpcliError, UsageError, collect_warnings
from nlpcli.execution.runner import Outcome, report_outcomes
from nlpcli.records import input_splits
from nlpcli.records.batch import Record
from nlpcli.records.fingerprints import Fingerprint
from nlpcli.records.formats.extensions import Compression, get_file_suffix
from nlpcli.records.inputs import format_path
from nlpcli.records.output_directory import OutputDirectory, Shard
from nlpcli.records.sink import TABULAR_FORMATS, Filter, Renderer, Sink
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream
lazy from nlpcli.execution.workers import map_in_workers

_MAX_BATCHES_PER_RANGE = 32


class _Task(NamedTuple):
    """Writes the output of `shard`, or of its `byte_range` from `first_line`, to the staged file `path`."""

    shard: Shard
    path: str
    jobs: int = 1
    byte_range: input_splits.ByteRange | None = None
    first_line: int = 1


type _TaskRunner = Callable[[_Task], Outcome[_Task]]


class DirectorySink(Sink, frozen=True, kw_only=True):
    """A Sink for the directory `output_dir`. It accepts only a RecordStream over files."""

    output_dir: str
    compress: Compression | None = None
    command_options: Mapping[str, Any] | None = None
    """The options of the command, which may change the output beyond those of its API call."""

    @classmethod
    def from_sink(cls, sink: Sink, **settings: Any) -> DirectorySink:
        """Return a DirectorySink with the fields of `sink`, and its own `settings`."""
        return cls(**msgspec.structs.asdict(sink), **settings)

    def open_output(self) -> NoReturn:
        """Raise UsageError, since a single output has no file in the directory."""
        raise UsageError(
            "`output_dir` is for an output that is computed from each input file separately, "
            "which this one is not; write a single file instead"
        )

    def write_encoded(self, chunks: Iterable[bytes]) -> None:
        """Raise UsageError, since `chunks` do not identify their input files."""
        self.open_output()

    def write_stream(
        self,
        stream: Iterable[Record],
        render: Mapping[str, Renderer] | None = None,
        table: Filter | None = None,
    ) -> None:
        """Call `write_files` on `stream`, `render` and `table`, and print its records."""
        Sink().write_records(self.write_files(stream, render, table))

    def write_files(
        self, stream: object, render: Mapping[str, Renderer] | None = None, table: Filter | None = None
    ) -> list[Record]:
        """Write the outputs of `stream` that are missing or stale, and return a record for each input file.

        `render` and `table` are as for `filter`.
        """
        # A Source with its own `map` may keep state from one file to the next.
        if (
            not isinstance(stream, RecordStream)
            or stream.is_started
            or type(stream.source).map is not Source.map
        ):
            self.open_output()
        stream.close()
        source, suffix = stream.source, get_file_suffix(self.format, self.compress)
        # Only an API call or a command line describes the filter.
        filter_settings = stream.api_calls or self.command_options or stream.transform
        fingerprint = Fingerprint(
            filter_settings,
            self.command_options,
            stream.prefix,
            source.replace(paths=(), items=None),
            self.replace(command_options=None),
        )
        directory = OutputDirectory(self.output_dir)
        shards = directory.plan_shards(source, suffix, fingerprint)
        pending = [shard for shard in shards if not directory.is_complete(shard)]
        if pending:
            sink = Sink(**{name: getattr(self, name) for name in Sink.__struct_fields__})
            # The workers receive the read options, but not the paths, of which there may be thousands.
            template = RecordStream(source.replace(paths=(), cluster=None), stream.transform, stream.prefix)
            run_task = partial(_run_task, sink, template, render, table)
            with directory.create_staging_directory() as staging_path:
                tasks = [
                    _Task(shard, f"{staging_path}/{index}{suffix}") for index, shard in enumerate(pending)
                ]
                if source.cluster:
                    is_concatenable = self.format not in (*TABULAR_FORMATS, "conllu")
                    outcomes = _run_on_cluster(run_task, tasks, source, is_concatenable)
                else:
                    outcomes = _run_locally(run_task, tasks, source)
                with closing(outcomes):
                    _commit_outputs(
                        report_outcomes(outcomes, sum(shard.size for shard in pending)), directory
                    )
        written = {shard.path for shard in pending}
        return [
            {
                "input": shard.file.name,
                "output": format_path(shard.path),
                "skipped": shard.path not in written,
            }
            for shard in shards
        ]


def _run_task(
    sink: Sink,
    template: RecordStream,
    render: Mapping[str, Renderer] | None,
    table: Filter | None,
    task: _Task,
) -> Outcome[_Task]:
    """Write the staged file of `task`, with the filter of `template`."""
    file, byte_range = task.shard.file, task.byte_range
    outcome: Outcome[_Task] = Outcome(byte_range.end - byte_range.start if byte_range else task.shard.size)
    source = template.source.replace(paths=(file.path,), jobs=task.jobs)
    if byte_range:
        source = source.replace(
            input_split=partial(input_splits.read_line_range, byte_range, task.first_line)
        )
    else:
        source = source.replace(input_split=partial(input_splits.read_files, files=[(file, task.shard.size)]))
    # Without stderr there is no progress bar for each file, beside that of the whole input.
    with collect_warnings() as outcome.warnings, redirect_stderr(None):
        try:
            if not os.path.isdir(os.path.dirname(task.path)):
                raise NlpcliError("a worker cannot access `output_dir`; put it on shared storage")
            stream = RecordStream(source, template.transform, template.prefix)
            sink.replace(path=task.path).write_stream(stream, render, table)
            outcome.results.append(task)
        except NlpcliError as error:
            outcome.error = error
        except OSError as error:
            if error.filename == task.path:
                error.filename = task.shard.path
            raise
    return outcome


def _get_max_task_size(tasks: Sequence[_Task], worker_count: int) -> int:
    """Return the size above which one file for each of `worker_count` workers would leave some idle."""
    return sum(task.shard.size for task in tasks) * 2 // (2 * worker_count + 1)


def _run_locally(run_task: _TaskRunner, tasks: list[_Task], source: Source) -> Generator[Outcome[_Task]]:
    """Run `tasks` with a file in each worker, and then each large file with a batch in each worker."""
    max_size = _get_max_task_size(tasks, source.jobs) if source.jobs > 1 else -1
    if small_tasks := [task for task in tasks if task.shard.size <= max_size]:
        yield from map_in_workers(run_task, iter(small_tasks), min(source.jobs, len(small_tasks)))
    yield from (run_task(task._replace(jobs=source.jobs)) for task in tasks if task.shard.size > max_size)


def _run_on_cluster(
    run_task: _TaskRunner, tasks: list[_Task], source: Source, is_concatenable: bool
) -> Generator[Outcome[_Task]]:
    """Run `tasks` on the cluster of `source`. If `is_concatenable`, large files are divided by lines."""
    with input_splits.open_cluster(source, run_task) as cluster:
        max_size = max(_get_max_task_size(tasks, max(cluster.count_workers(), 1)), source.batch_bytes)
        range_size = max(min(max_size // 4, _MAX_BATCHES_PER_RANGE * source.batch_bytes), source.batch_bytes)

        def divide_task(task: _Task) -> Iterator[_Task]:
            file, size = task.shard.file, task.shard.size
            is_large = is_concatenable and source.is_divisible and size > max_size
            if not (is_large and input_splits.detect_line_format(source, file)):
                yield task
                return
            directory, name = os.path.split(task.path)
            for byte_range, first_line in input_splits.divide_lines(cluster, file, size, range_size):
                yield _Task(task.shard, f"{directory}/{byte_range.start}-{name}", 1, byte_range, first_line)

        yield from cluster.process_splits(
            partial(list, [part]) for task in tasks for part in divide_task(task)
        )


def _commit_outputs(completed_tasks: Iterable[_Task], directory: OutputDirectory) -> None:
    """Commit the staged files of `completed_tasks`, after concatenating those of a file's byte ranges."""
    staged_path = ""
    for task in completed_tasks:
        if task.byte_range is None or task.byte_range.start == 0:
            # A task that the scheduler repeats cannot replace the file under its new name.
            staged_path = f"{task.path}.complete"
            os.replace(task.path, staged_path)
        else:
            # All four compression formats allow concatenated streams.
            with open(task.path, "rb") as part, open(staged_path, "ab") as output:
                shutil.copyfileobj(part, output)
            os.unlink(task.path)
        if task.byte_range is None or task.byte_range.end == task.shard.size:
            directory.commit_output(task.shard, staged_path)
