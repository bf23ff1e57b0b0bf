import copy
import errno
import json
import shutil
import threading
from dataclasses import replace

import httpx2
import pytest
import torch
import transformers
from huggingface_hub import errors

import flowcore
from flowcore import ModelError
from flowcore.batch.identity import identify
from flowcore.core.lock import MODEL_LOCK, PriorityLock, low_priority
from flowcore.core.progress import listening
from flowcore.models import hub, loading, memory
from tests.tiny_models import MODELS


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ("ResNetConfig", "no attention layers"),
        ("SwinConfig", "within windows"),
        ("WhisperConfig", "no adapter"),
        ("DetrConfig", "no adapter"),
        ("PerceiverConfig", "latent tokens"),
    ],
)
def test_an_unsupported_architecture_says_why(tmp_path, config, reason):
    getattr(transformers, config)().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=reason):
        flowcore.load_model(tmp_path)


def test_a_model_s_own_code_never_runs(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    with pytest.raises(ModelError, match="never runs a model's own code"):
        flowcore.load_model(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_hub_name_is_never_read_as_a_path(tiny_folder, monkeypatch):
    folder = tiny_folder("gpt2")
    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr(hub, "snapshot_download", fails(ConnectionError()))
    for name in (str(folder), f"./{folder.name}", f"x/../{folder.name}", folder.name):
        with pytest.raises(ModelError, match=r"not a model id|out of reach"):
            loading.load_from_hub(name)


def fails(error):
    def download(*arguments, **options):
        raise error

    return download


def wrapped(cause):
    """As the hub raises it when it has no cached copy to fall back on."""
    error = errors.LocalEntryNotFoundError("Please check your internet connection")
    error.__cause__ = cause
    return error


def answered(status, kind=errors.HfHubHTTPError):
    return kind("", response=httpx2.Response(status, request=httpx2.Request("GET", "http://127.0.0.1")))


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ConnectionError(), "out of reach; check the network"),
        (answered(404), "no public model called some/model; check the spelling"),
        (OSError(errno.ENOSPC, "No space left on device"), "disk filled up"),
        (wrapped(httpx2.ConnectTimeout("")), "out of reach"),
        (answered(403, errors.GatedRepoError), "is gated"),
        (wrapped(answered(429)), r"limiting requests \(HTTP 429\)"),
        (wrapped(answered(503)), r"has a fault \(HTTP 503\)"),
        (
            OSError(errno.EACCES, "Permission denied", "/srv/cache"),
            r"cache \(Permission denied\); set HF_HOME",
        ),
        (TypeError("a bad argument"), r"downloaded \(TypeError: a bad argument\)"),
    ],
)
def test_a_failed_download_names_its_cause(monkeypatch, error, reason):
    monkeypatch.setattr(hub, "snapshot_download", fails(error))
    with pytest.raises(ModelError, match=reason):
        flowcore.load_model("some/model")


def test_damaged_or_incomplete_folders_are_refused(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder("bert-encoder"), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"architectures": ["BertForSequenceClassification"]})
    )
    with pytest.raises(ModelError, match="lacks trained weights for classifier"):
        flowcore.load_model(folder)
    (folder / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(ModelError, match="could not be loaded") as raised:
        flowcore.load_model(folder)
    assert str(tmp_path) not in str(raised.value)


def test_size_is_checked_before_loading(tiny, tiny_folder, monkeypatch):
    parameters = tiny("llama").module.num_parameters()
    monkeypatch.setattr(memory, "free_bytes", lambda device: 3 * parameters)
    assert flowcore.load_model(tiny_folder("llama")).module.dtype == torch.bfloat16
    with pytest.raises(ModelError, match="Attention over 100 tokens needs"):
        flowcore.explain(tiny("llama"), "a" * 100)
    monkeypatch.setattr(memory, "free_bytes", lambda device: parameters)
    with pytest.raises(ModelError, match="choose a smaller model"):
        flowcore.load_model(tiny_folder("llama"))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_close_to_full(tiny, tiny_folder, dtype):
    half, full = (
        flowcore.explain(model, "a fine cat", label="a")
        for model in (flowcore.load_model(tiny_folder("llama"), dtype), tiny("llama"))
    )
    assert half.scores("rollout").sum() == pytest.approx(1)
    assert half.scores("flow") == pytest.approx(full.scores("flow"), abs=0.05)
    assert half.scores("evidence") == pytest.approx(
        full.scores("evidence"), abs=0.15 * abs(full.scores("evidence")).max()
    )


def test_running_out_of_memory_leaves_the_model_working(tiny):
    model = tiny("gpt2")
    expected = flowcore.explain(model, "abc").scores("evidence")
    with (
        model.module.lm_head.register_forward_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8)),
        pytest.raises(ModelError, match="ran out of memory"),
    ):
        flowcore.explain(model, "abc")
    assert (flowcore.explain(model, "abc").scores("evidence") == expected).all()


@pytest.mark.parametrize("words", ["an illegal memory access", "refers to a single memory location"])
def test_another_error_about_memory_is_not_called_running_out(tiny, words):
    hook = tiny("gpt2").module.lm_head.register_forward_hook(fails(RuntimeError(words)))
    with hook, pytest.raises(ModelError, match=f"failed when it was run .RuntimeError: {words}"):
        flowcore.explain(tiny("gpt2"), "abc")


def test_without_a_gradient_evidence_is_still_measured_but_has_no_routes(tiny):
    model = tiny("gpt2")
    with model.module.lm_head.register_forward_hook(lambda _module, _inputs, output: output.detach()):
        result = flowcore.explain(model, "abc")
        assert "attnlrp" not in result.trust().checks
    assert result.routed_methods == ("flow",) and "no usable gradient" in result.record.no_evidence
    assert result.scores("evidence") == pytest.approx(flowcore.explain(model, "abc").scores("evidence"))
    assert "attention flow" in result.to_html() and result.view(target=1).methods[0] == "flow"


@pytest.mark.parametrize("name", ["gpt2", "t5", "roberta-mask", "bert-questions", "llava"])
def test_a_tokenizer_is_only_used_under_the_model_s_lock(tiny, name):
    unlocked = []

    class Watched(type(tiny(name).tokenizer)):
        def __getattribute__(self, attribute):
            if not MODEL_LOCK._line and attribute != "__class__":
                unlocked.append(attribute)
            return super().__getattribute__(attribute)

    model = replace(tiny(name), tokenizer=copy.deepcopy(tiny(name).tokenizer))
    model.tokenizer.__class__ = Watched
    result = flowcore.explain(model, **MODELS[name][-1])
    result.trust(hide=True)
    result.ask().to_html()
    assert "tokenizer" in identify(model).traits and not unlocked


def test_waiting_reports_its_place_and_can_be_abandoned():
    lock, heard = PriorityLock(), []

    def leave(message, fraction):
        heard.append(message)
        raise KeyboardInterrupt

    def wait():
        with listening(leave), pytest.raises(KeyboardInterrupt), lock.hold():
            heard.append("ran")

    with lock.hold():
        waiter = threading.Thread(target=wait)
        waiter.start()
        waiter.join()
    with lock.hold():
        assert heard == ["Waiting for the model: 1 ahead of you"]


def test_a_listener_that_leaves_stops_the_work_between_batches(tiny):
    result, passes = flowcore.explain(tiny("gpt2"), " ".join("a" * 100), effort=0), []

    def leave(message, fraction):
        if fraction:
            raise KeyboardInterrupt

    with (
        tiny("gpt2").module.register_forward_hook(lambda *_: passes.append(1)),
        listening(leave),
        pytest.raises(KeyboardInterrupt),
    ):
        result.scores("occlusion")
    assert len(passes) == 2  # the test of the shortcuts, and the first batch


def test_first_pictures_go_ahead_of_refinement():
    lock, order = PriorityLock(), []

    def work(name, patient):
        with low_priority(patient), lock.hold():
            order.append(name)

    asking = [("refining", True), ("first", False), ("checking", True), ("second", False)]
    with lock.hold():
        threads = [threading.Thread(target=work, args=arguments) for arguments in asking]
        for waiting, thread in enumerate(threads, start=2):
            thread.start()
            while len(lock._line) < waiting:
                thread.join(0.001)
    for thread in threads:
        thread.join()
    assert order == ["first", "second", "refining", "checking"]


def test_a_shortcut_that_would_change_the_output_is_not_taken(tiny):
    """This head also reads the other tokens, in a way that no gradient shows."""
    model, text = tiny("bert-classifier"), "a b c d e f g h i j k l m n"
    with model.module.bert.pooler.register_forward_pre_hook(
        lambda _module, states: states[0][:, :1] + states[0].mean(1, True).detach()
    ):
        result = flowcore.explain(model, text)
        shorter = flowcore.explain(model, text[:-2], label=result.answer.label, effort=0)
    assert not result.reruns._may_take_shortcuts
    fall = result.answer.output - shorter.answer.output
    assert result.scores("occlusion")[-3:-1].sum() == pytest.approx(fall, abs=1e-4)
