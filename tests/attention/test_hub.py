"""Fetching, against a mock of the hub on the loopback interface."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, snapshot_download

from nlpcli.errors import ModelError, NlpcliWarning
from nlpcli.transformer import hub
from tests.running import run_nlpcli

NAME = "someone/tiny"


class HubHandler(BaseHTTPRequestHandler):
    """Serves `server.state`. Without `has_error_codes` a 404 is bare, as a mirror's is."""

    def do_HEAD(self):
        state = self.server.state
        state.requests.append(self.path)
        status, headers, body = self.get_response(state, self.path.partition("?")[0])
        self.send_response(status)
        for key, value in headers.items() if status == 200 or state.has_error_codes else ():
            self.send_header(key, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def get_response(self, state, path):
        if NAME not in path:
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        _, _, revision, filename = [*path.partition(NAME)[2].split("/", 3), ""][:4]
        if revision not in ("main", state.commit):
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if path.startswith("/api/") and state.has_listing:
            entries = [{"type": "file", "path": name, "size": 1, "oid": "c" * 40} for name in state.files]
            return 200, {}, json.dumps(entries).encode()
        headers = {"X-Repo-Commit": state.commit}
        if filename not in state.files or filename in state.failing_files:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        body = state.files[filename]
        return 200, headers | {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}, body

    def log_message(self, *_):
        pass


@pytest.fixture
def mock_hub(models, tmp_path, monkeypatch):
    """The mock's state. This process is configured to use it, and `env` configures a subprocess."""
    files = {path.name: path.read_bytes() for path in Path(models["bert"]).iterdir()}
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        env = {
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_ENDPOINT": address,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",  # more than a socket can wait
            "HF_TOKEN": "",
            "NO_PROXY": "127.0.0.1",
        }
        for key, value in env.items():
            monkeypatch.setenv(key, value)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        server.state = SimpleNamespace(
            env=env,
            cache=tmp_path / "cache",
            files=files,
            failing_files=set(),
            commit="a" * 40,
            has_listing=True,
            has_error_codes=False,
            requests=[],
        )
        yield server.state
        server.shutdown()


def reset_process_state():
    hub._create_repository.cache_clear()


def test_a_model_is_fetched_once_and_then_used_with_no_call(mock_hub, models):
    first = run_nlpcli(f"embed -m {NAME}", stdin="the cat", env=mock_hub.env)
    assert first.record["vector"] == run_nlpcli("embed -m", models["bert"], stdin="the cat").record["vector"]
    assert (first.record["vector_model"], first.err) == (NAME, "")
    mock_hub.requests.clear()
    second = run_nlpcli(
        f"embed -m {NAME}", stdin="the cat", env=mock_hub.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert (second.stdout, mock_hub.requests) == (first.stdout, [])
    assert "huggingface_hub" not in second.err


def test_an_unknown_name_and_no_network_are_distinguished(mock_hub, monkeypatch):
    with pytest.raises(ModelError, match="the hub has no such model"):
        hub.fetch_file("someone/else", "config.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"L6-v2: config\.json is not in the cache, and the hub is unreach"):
        hub.fetch_file("minilm", "config.json")


@pytest.mark.parametrize("has_listing", [True, False])
def test_a_transient_404_is_not_cached(mock_hub, has_listing):
    mock_hub.has_listing, mock_hub.failing_files = has_listing, {"tokenizer.json"}
    hub.fetch_file(NAME, "config.json")
    if has_listing:
        with pytest.raises(ModelError, match=r"tokenizer\.json failed \(HTTP 404\); try again"):
            hub.fetch_optional_file(NAME, "tokenizer.json")
    else:
        assert hub.fetch_optional_file(NAME, "tokenizer.json") is None
    assert list(mock_hub.cache.rglob(".no_exist")) == []
    mock_hub.failing_files.clear()
    assert hub.fetch_optional_file(NAME, "tokenizer.json").read_bytes() == mock_hub.files["tokenizer.json"]


def test_a_downloaded_snapshot_works_offline(mock_hub, monkeypatch):
    hub.fetch_file(NAME, "config.json")
    snapshot_download(NAME, revision=mock_hub.commit, cache_dir=mock_hub.cache)
    reset_process_state()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert hub.fetch_optional_file(NAME, "modules.json") is None
    assert hub.fetch_optional_file(NAME, "tokenizer.json").is_file()
    shutil.rmtree(next(mock_hub.cache.glob("*/trees")))
    with pytest.warns(NlpcliWarning, match="taken to be the complete model"):
        assert hub.fetch_optional_file(NAME, "modules.json") is None


def test_a_listed_file_is_required_offline(mock_hub, monkeypatch):
    hub.fetch_file(NAME, "config.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"tokenizer\.json is not in the cache"):
        hub.fetch_optional_file(NAME, "tokenizer.json")


@pytest.mark.parametrize("has_listing", [True, False])
@pytest.mark.parametrize("has_error_codes", [True, False])
def test_a_dropped_commit_is_replaced_by_main(mock_hub, has_listing, has_error_codes):
    mock_hub.has_listing, mock_hub.has_error_codes = has_listing, has_error_codes
    hub.fetch_file(NAME, "config.json")
    mock_hub.commit = "b" * 40
    directory = hub.fetch_optional_file(NAME, "tokenizer.json").parent
    assert directory.name == mock_hub.commit
    assert (directory / "config.json").is_file()


def test_files_of_two_versions_are_never_mixed(mock_hub):
    hub.fetch_file(NAME, "config.json")
    mock_hub.commit, mock_hub.files["config.json"] = "b" * 40, b"{}"
    with pytest.raises(ModelError, match=r"replaced config\.json; run the command again"):
        hub.fetch_file(NAME, "tokenizer.json")
    reset_process_state()
    assert hub.fetch_file(NAME, "config.json").read_bytes() == b"{}"
    assert hub.fetch_file(NAME, "tokenizer.json").is_file()


@pytest.mark.parametrize("name", ["./bret", "models/bret", "a/b/c", "/a/b", "bret", "out/vectors.txt", ""])
def test_a_mistyped_path_never_goes_to_the_network(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "_open_repository", lambda *_: pytest.fail("it went to the network"))
    (tmp_path / "models").mkdir()
    with pytest.raises(ModelError, match="no such file or directory"):
        hub.fetch_file(name, "config.json")


def test_a_directory_comes_before_an_alias(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bert").mkdir()
    (tmp_path / "bert" / "config.json").touch()
    assert hub.fetch_file("bert", "config.json") == Path("bert/config.json")
    assert hub.fetch_optional_file("bert", "modules.json") is None
