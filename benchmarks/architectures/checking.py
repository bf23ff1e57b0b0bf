"""Save one tiny model, have flowcore load and explain it, and compare that with transformers' own passes."""

import copy
import json
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from transformers.models.auto import modeling_auto

import flowcore
from benchmarks.architectures import tiny
from benchmarks.architectures.quirks import QUIRKS
from benchmarks.architectures.tasks import TASKS, WRITTEN, Case
from flowcore.errors import RunFailure, located
from flowcore.models.families import family_of

AGREES, EVIDENCE_ONLY, REFUSED, UNBUILT, WRONG = "agrees", "evidence only", "refused", "not built", "wrong"
NAME, RERUNS = "It", 10
CLOSE: dict[str, Any] = {"rtol": 2e-3, "atol": 2e-3}


class Outcome(NamedTuple):
    task: str
    architecture: str
    verdict: str
    reason: str = ""


def classes(task: str) -> dict[str, str]:
    mapping = getattr(modeling_auto, f"MODEL_FOR_{TASKS[task].mapping}_MAPPING_NAMES")
    return {name: kind if isinstance(kind, str) else kind[0] for name, kind in mapping.items()}


def start_worker() -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")


def check(task: str, architecture: str) -> Outcome:
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, NAME)
        try:
            model = saved(task, architecture, folder)
        except flowcore.FlowcoreError as error:
            return Outcome(task, architecture, REFUSED, str(error))
        except Exception as error:
            return Outcome(task, architecture, UNBUILT, located(error))
        try:
            return Outcome(task, architecture, *_compared(_asked(task, model), model, folder))
        except RunFailure as error:
            return Outcome(task, architecture, REFUSED if _cannot_write(model) else WRONG, str(error))
        except flowcore.FlowcoreError as error:
            return Outcome(task, architecture, REFUSED, str(error))
        except Exception as error:
            return Outcome(task, architecture, WRONG, located(error))


def _cannot_write(model: Any) -> bool:
    """Whether transformers fails by itself too."""
    try:
        model.can_generate() and model.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=WRITTEN)
    except Exception:
        return True
    return False


def _asked(task: str, model: Any) -> str:
    """BART fills a mask by writing the whole text anew."""
    return "rewriting" if task in ("masks", "multimodal") and model.config.is_encoder_decoder else task


def saved(task: str, architecture: str, folder: Path) -> Any:
    name, question = classes(task)[architecture], TASKS[task].question
    kind = getattr(transformers, name)
    config_kind = transformers.CONFIG_MAPPING[architecture] if task == "embeddings" else kind.config_class
    settings = TASKS[task].settings | {"architectures": [name]}
    if task == "writing":  # as the checkpoints of an encoder that was trained to write are saved
        usual = {"is_decoder": True, "is_encoder_decoder": False, "causal": True}
        settings |= {key: value for key, value in usual.items() if hasattr(config_kind, key)}
    if name.endswith("EncoderModel"):
        settings["is_encoder_decoder"] = False
    default = config_kind(**settings, **copy.deepcopy(QUIRKS.get(architecture, {}).get("start", {})))
    family_of(NAME, default, task == "embeddings")  # What is refused by its configuration needs no model.
    try:
        model = tiny.model_of(kind, tiny.config_of(kind.config_class, **settings))
    except ImportError:  # flowcore should name the package before it asks for weights
        for part in (default, tiny.tokenizer_of(True), tiny.processor()):
            part.save_pretrained(folder)
        flowcore.load_model(folder)
        raise
    if model.can_generate():
        model.generation_config.update(eos_token_id=None, forced_eos_token_id=None, forced_bos_token_id=None)
        model.generation_config.suppress_tokens = model.generation_config.begin_suppress_tokens = None
    model.save_pretrained(folder)
    if "text" in question:
        tiny.tokenizer_of(_asked(task, model) not in ("writing", "multimodal")).save_pretrained(folder)
    if "image" in question:
        tiny.processor().save_pretrained(folder)
    if task == "embeddings":
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode": "mean"}))
        steps = [{"path": "", "type": "models.Transformer"}, {"path": "1_Pooling", "type": "models.Pooling"}]
        (folder / "modules.json").write_text(json.dumps(steps))
    return model


def _compared(task: str, model: Any, folder: Path) -> tuple[str, str]:
    question, output = TASKS[task].question, TASKS[task].output
    result = flowcore.explain(
        folder, **question, effort=0, step=WRITTEN - 1 if "generate" in question else None
    )
    if tags := result.record.tags:  # one late in the text, which a decoder too has context for
        result = result.ask(step=max(range(len(tags)), key=lambda step: tags[step].positions))
    record, probe = result.record, result.reruns.probe
    for method in result.methods:
        assert np.isfinite(result.scores(method)).all() and result.scores(method).any(), method
    if output is None:
        return AGREES, ""
    assert record.answer, record.no_evidence
    ids = [
        one
        for text in getattr(probe, "texts", None) or [getattr(probe, "encoded", None)]
        if text
        for one in text.ids
    ]
    # The whole input, and then enough reruns at once for every shortcut to be taken.
    free = np.setdiff1d(
        record.content, [*record.quoted, *(record.tags[record.step].positions if record.tags else ())]
    )
    removed = np.zeros((RERUNS + 1, len(record.tokens)), bool)
    removed[1:, free] = np.random.default_rng(0).random((RERUNS, len(free))) < 0.3
    found = result.outputs(removed)
    with torch.no_grad():
        expected = [output(Case(model, result, ids, ~row)) for row in removed]
    limit = getattr(probe.head, "limit", np.inf)
    np.testing.assert_allclose(found, np.clip(expected, -limit, limit), **CLOSE)
    if "generate" in question:
        assert record.answer.label == record.answer.candidates[0][0], "another token was written"
    if record.no_flow:
        return EVIDENCE_ONLY, record.no_flow
    return AGREES, "" if result.handovers.edges.any() else "Evidence has no routes."
