"""Downloads through the real client, from a mock Hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import peft
import pytest
from huggingface_hub import constants
from huggingface_hub import hf_api as hub_client

import flowcore
from flowcore import ModelError
from flowcore.models import hub
from tests import tiny_models

NAME = "some/model"


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.sent, self.closing = {}, [], threading.Event()
        self.trouble = lambda path: None

    def publish(self, folder, name=NAME):
        files = {
            file.relative_to(folder).as_posix(): file.read_bytes()
            for file in folder.rglob("*")
            if file.is_file()
        }
        self.repositories[name] = hashlib.sha1(repr(files).encode()).hexdigest(), files
        return self.repositories[name][0]

    @property
    def sent_weights(self):
        return [name for name in self.sent if name.endswith(".safetensors")]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path = urlsplit(self.path).path
        trouble, parts = self.server.trouble(path), path.removeprefix("/api/models").split("/")[1:]
        if trouble == "stall":
            return self.server.closing.wait()
        if isinstance(trouble, tuple) or "/".join(parts[:2]) not in self.server.repositories:
            status, code = trouble or (404, "RepoNotFound")
            return self.answer(b"{}", {"X-Error-Code": code}, status)
        revision, files = self.server.repositories["/".join(parts[:2])]
        if "resolve" not in parts:
            tree = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
            return self.answer(
                json.dumps(tree if "tree" in parts else {"id": NAME, "sha": revision}).encode()
            )
        data = files[name := "/".join(parts[4:])]
        self.server.sent += [name] * (self.command == "GET")
        self.answer(
            data, {"X-Repo-Commit": revision, "ETag": hashlib.sha1(data).hexdigest()}, is_cut=trouble == "cut"
        )

    do_HEAD = do_GET

    def answer(self, body, headers=None, status=200, is_cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"" if is_cut else body)


@pytest.fixture
def mock_hub(monkeypatch, tmp_path, tiny_folder):
    server = MockHub()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(hub_client.api, "endpoint", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # the client's pauses between tries
    server.publish(tiny_folder("gpt2"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("where", "trouble", "reason"),
    [
        ("/resolve/", (401, "GatedRepo"), "is gated; accept its terms"),
        ("/api/", (429, ""), r"limiting requests \(HTTP 429\)"),
        ("safetensors", (429, ""), r"limiting requests \(HTTP 429\)"),
        ("/api/", (404, "RepoNotFound"), "no public model called some/model"),
        ("safetensors", "cut", "out of reach"),
    ],
)
def test_a_failure_names_its_cause_and_the_next_try_finishes(mock_hub, where, trouble, reason):
    mock_hub.trouble = lambda path: trouble if where in path else None
    with pytest.raises(ModelError, match=reason):
        flowcore.load_model(NAME)
    mock_hub.trouble = lambda path: None
    assert flowcore.explain(flowcore.load_model(NAME), "ab", effort=0).tokens == ["a", "b"]


def test_a_stalled_network_is_given_up_on_and_a_cached_model_still_loads(mock_hub, monkeypatch, tiny_folder):
    revision = flowcore.load_model(NAME).revision
    mock_hub.trouble = lambda path: "stall"
    monkeypatch.setattr(hub, "PATIENCE_WITH_A_COPY", 0.1)
    assert flowcore.load_model(NAME).revision == revision
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.1)
    with pytest.raises(ModelError, match="out of reach"):
        flowcore.load_model("some/other")


def test_offline_mode_is_named_and_uses_the_cache(mock_hub, monkeypatch):
    revision = flowcore.load_model(NAME).revision
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert flowcore.load_model(NAME).revision == revision
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        flowcore.load_model("some/other")


def test_a_cut_download_of_a_new_revision_leaves_the_older_one_usable(mock_hub, tiny_folder):
    older, newer = flowcore.load_model(NAME).revision, mock_hub.publish(tiny_folder("llama"))
    mock_hub.trouble = lambda path: "cut" if "safetensors" in path else None
    model = flowcore.load_model(NAME)
    assert model.revision == older and "newest revision could not be downloaded" in model.notes[0]
    mock_hub.trouble = lambda path: (503, "")
    assert flowcore.load_model(NAME).revision == older
    mock_hub.trouble = lambda path: None
    assert flowcore.load_model(NAME).revision == newer


def test_shards_that_count_from_zero_resume(mock_hub, tmp_path):
    folder = tiny_models.save("gpt2", tmp_path / "model")
    (folder / "model.safetensors").unlink()
    tiny_models.build("gpt2").save_pretrained(folder, max_shard_size="60KB")
    index, shards = folder / "model.safetensors.index.json", sorted(folder.glob("model-*"))
    for number, shard in enumerate(shards):
        shard.rename(folder / (name := f"model-{number:05}-of-{len(shards) - 1:05}.safetensors"))
        index.write_text(index.read_text().replace(shard.name, name))
    mock_hub.publish(folder)
    mock_hub.trouble = lambda path: "cut" if name in path else None
    with pytest.raises(ModelError, match="try again"):
        flowcore.load_model(NAME)
    mock_hub.trouble, mock_hub.sent = lambda path: None, []
    assert flowcore.load_model(NAME) and mock_hub.sent == [name] and len(shards) > 1


@pytest.mark.parametrize(
    ("name", "file", "changes", "reason"),
    [
        (
            "llama",
            "config.json",
            {"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}},
            "requires bitsandbytes",
        ),
        ("llama", "config.json", {"quantization_config": {"quant_method": "new"}}, "quantised with new"),
        (
            "vit",
            "preprocessor_config.json",
            {"image_processor_type": "DINOv3ViTImageProcessor"},
            "package torchvision",
        ),
        ("vit", "config.json", {"pretrained_cfg": {}}, "is a timm model"),
    ],
)
def test_a_missing_package_is_named_before_the_weights_are_fetched(
    mock_hub, tmp_path, name, file, changes, reason
):
    folder = tiny_models.save(name, tmp_path / "model")
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
    mock_hub.publish(folder)
    with pytest.raises(ModelError, match=reason):
        flowcore.load_model(NAME)
    assert not mock_hub.sent_weights


def test_an_adapter_on_the_hub_fetches_its_base_but_never_reads_a_path(mock_hub, tmp_path, tiny_folder):
    adapted = peft.get_peft_model(
        tiny_models.build("gpt2"),
        peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, fan_in_fan_out=True),
    )
    adapted.peft_config["default"].base_model_name_or_path = NAME
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    mock_hub.publish(tmp_path / "adapter", "some/adapter")
    expected = flowcore.explain(adapted, "ab", tokenizer=tiny_models.byte_tokenizer(False), effort=0).answer
    assert flowcore.explain(
        flowcore.load_model("some/adapter"), "ab", effort=0
    ).answer.value == pytest.approx(expected.value)
    adapted.peft_config["default"].base_model_name_or_path = str(tiny_folder("gpt2"))
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    mock_hub.publish(tmp_path / "adapter", "some/adapter")
    with pytest.raises(ModelError, match="not a model id"):
        flowcore.load_model("some/adapter")
