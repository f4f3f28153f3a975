"""Locates the files of pretrained models in a directory or the Hugging Face cache, downloading them once.

The cache is read directly, because importing huggingface_hub takes 0.3 s. Only huggingface_hub writes to it.
"""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
lazy import filecmp

import msgspec
lazy import huggingface_hub
lazy from huggingface_hub import constants, errors
lazy from huggingface_hub.utils.tqdm import disable_progress_bars

from nlpcli.errors import ModelError, format_list, warn
from nlpcli.registry import HUB_ALIASES

ALIASES = HUB_ALIASES

# Users set a huge timeout to disable it, but a socket timeout cannot exceed this many seconds.
_MAX_TIMEOUT_SECONDS = 2_000_000
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_EXTENSION = re.compile(r"\.(nlp|jsonl?|safetensors|bin|txt|vec|model|pt|pkl|gz|bz2|xz|zst|zip)$", re.I)


class MissingFileError(ModelError):
    """The model exists but does not contain the requested file."""


class UnreachableError(ModelError):
    """The file is not in the cache, and the hub cannot be reached."""


class _Tree(msgspec.Struct):
    """huggingface_hub's listing of the files of one commit."""

    files: dict[str, msgspec.Raw]


def is_pretrained(name: str) -> bool:
    """Return whether `name` is a directory, an alias or a hub name, rather than a file or a mistyped path."""
    return os.path.isdir(name) or resolve_repository(name) is not None


def fetch_file(name: str, filename: str) -> Path:
    """Return the path of `filename` in the model `name`: a directory, an alias or a hub `owner/name`."""
    if os.path.isdir(name):
        path = Path(name, filename)
        if not path.is_file():
            raise MissingFileError(f"{name}: the directory has no {filename}")
        return path
    repository = resolve_repository(name)
    if repository is None:
        problem = "is a file, not a model directory" if os.path.exists(name) else "no such file or directory"
        raise ModelError(
            f"{name}: {problem}; give a directory, a hub owner/name, or one of {format_list(ALIASES)}"
        )
    return _open_repository(repository).fetch_file(filename)


def fetch_optional_file(name: str, filename: str) -> Path | None:
    """Like `fetch_file`, but return None if the model `name` has no `filename`."""
    if repository := resolve_repository(name):
        return _open_repository(repository).fetch_optional_file(filename)
    with suppress(MissingFileError):
        return fetch_file(name, filename)
    return None


def resolve_repository(name: str) -> str | None:
    """Return the hub `owner/name` that `name` stands for, or None if `name` is a path."""
    if os.path.lexists(name):
        return None
    if name in ALIASES:
        return ALIASES[name]
    looks_like_path = os.path.lexists(name.partition("/")[0]) or _FILE_EXTENSION.search(name)
    return name if _HUB_NAME.fullmatch(name) and not looks_like_path else None


def read_cached_commit(name: str) -> str | None:
    """Return the version of the hub model `name` that is in the cache, or None if there is none."""
    repository = resolve_repository(name)
    return _open_repository(repository).read_commit() if repository else None


def _open_repository(name: str) -> _Repository:
    home = os.getenv("HF_HOME", os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
    root = os.getenv("HF_HUB_CACHE", os.getenv("HUGGINGFACE_HUB_CACHE", os.path.join(home, "hub")))
    return _create_repository(name, os.path.expandvars(os.path.expanduser(root)))


class _Repository:
    """One hub model in the cache at `cache_directory`. All files that it returns are of one version."""

    def __init__(self, name: str, cache_directory: str) -> None:
        self._name = name
        self._directory = Path(cache_directory, "models--" + name.replace("/", "--"))
        self._returned_paths: dict[str, Path] = {}
        self._listed_commit: str | None = None
        self._is_unreachable = False

    def fetch_file(self, filename: str) -> Path:
        path = self._find_cached_file(filename) or self._download_file(filename)
        self._returned_paths[filename] = path
        return path

    def fetch_optional_file(self, filename: str) -> Path | None:
        commit = self.read_commit()
        is_marked = (self._directory / ".no_exist" / str(commit) / filename).is_file()
        if (is_marked or self._is_unreachable) and self._is_listed(filename) is None:
            return self._find_cached_file(filename)
        try:
            return self.fetch_file(filename)
        except MissingFileError:
            return None
        except UnreachableError:
            if not commit or self._is_listed(filename):
                raise
        # Only caches that older clients wrote have no listing. transformers makes the same assumption.
        self._is_unreachable = True
        warn(f"{self._name}: the hub is unreachable, so the cached files are taken to be the complete model")
        return None

    def read_commit(self) -> str | None:
        reference = self._directory / "refs" / "main"
        return reference.read_text(encoding="ascii").strip() or None if reference.is_file() else None

    def _find_cached_file(self, filename: str) -> Path | None:
        commit = self.read_commit()
        path = self._directory / "snapshots" / (commit or "") / filename
        return path if commit and path.is_file() else None

    def _is_listed(self, filename: str) -> bool | None:
        """Return whether the cached commit has `filename`, or None if its listing is not cached."""
        path = self._directory / "trees" / f"{self.read_commit()}.json"
        with suppress(OSError, msgspec.DecodeError):
            return filename in msgspec.json.decode(path.read_bytes(), type=_Tree).files
        return None

    def _download_listing(self) -> None:
        """Have huggingface_hub cache the commit's listing, which says offline which files do not exist."""
        commit = self.read_commit()
        if commit and commit != self._listed_commit:
            self._listed_commit = commit
            _configure_client()
            # A mirror may serve files but no listings. Any other failure recurs in the download itself.
            with suppress(Exception), disable_progress_bars():
                huggingface_hub.snapshot_download(
                    self._name, revision=commit, ignore_patterns="*", cache_dir=self._directory.parent
                )

    def _download_file(self, filename: str) -> Path:
        if self._is_listed(filename) is None:
            self._download_listing()
        if self._is_listed(filename) is False:
            raise MissingFileError(f"{self._name}: the model has no {filename}")
        _configure_client()
        commit = self.read_commit()
        try:
            return self._request_file(filename, commit)
        except Exception as error:  # Which HTTP library's errors come through depends on the release.
            raise self._convert_error(error, filename) from None
        finally:
            if self.read_commit() != commit:
                self._download_listing()
                self._refresh_returned_files()

    def _request_file(self, filename: str, commit: str | None) -> Path:
        """Download `filename` at `commit`, or at the main branch if the hub no longer has `commit`."""
        try:
            return Path(
                huggingface_hub.hf_hub_download(
                    self._name, filename, revision=commit, cache_dir=self._directory.parent
                )
            )
        except (errors.RevisionNotFoundError, errors.LocalEntryNotFoundError) as error:
            # A mirror's bare 404 does not say whether the file or the commit is missing.
            if commit is None or _get_status(error) != 404:
                raise
        return self._request_file(filename, None)

    def _refresh_returned_files(self) -> None:
        """Fetch the files that the caller has already read again, at the new commit."""
        old_paths, self._returned_paths = self._returned_paths, {}
        for filename, old_path in old_paths.items():
            new_path = self.fetch_optional_file(filename)
            if new_path is None or not filecmp.cmp(old_path, new_path, shallow=False):
                raise ModelError(f"{self._name}: the hub has replaced {filename}; run the command again")

    def _convert_error(self, error: Exception, filename: str) -> ModelError:
        name, status = self._name, _get_status(error)
        if isinstance(error, errors.GatedRepoError):
            return ModelError(f"{name}: access is restricted; request it on the hub, then set HF_TOKEN")
        if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            return ModelError(
                f"{name}: no such directory, and no such model on the hub (a private one needs HF_TOKEN)"
            )
        is_cached = self.read_commit() is not None
        model_exists = is_cached or isinstance(error, errors.RemoteEntryNotFoundError)
        if status == 404 and model_exists and not self._is_listed(filename):
            return MissingFileError(f"{name}: the model has no {filename}")
        if status in (403, 404) and not is_cached:
            return ModelError(f"{name}: no such directory, and the hub has no such model with a {filename}")
        if isinstance(error, errors.LocalEntryNotFoundError) and status is None:
            return UnreachableError(
                f"{name}: {filename} is not in the cache, and the hub is unreachable; "
                "run once with the network on and HF_HUB_OFFLINE unset, or give a model directory"
            )
        cause = f"HTTP {status}" if status else str(error).strip().partition("\n")[0] or type(error).__name__
        return ModelError(f"{name}: fetching {filename} failed ({cause}); try again")


_create_repository = cache(_Repository)


def _configure_client() -> None:
    huggingface_hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)


def _get_status(error: BaseException) -> int | None:
    """Return the HTTP status of `error` or of its cause, or None if no response arrived."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return None if response is None else int(response.status_code)
