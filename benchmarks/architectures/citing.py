"""Check `flowcore.cite` on a tiny model of every causal language model's architecture.

python -m benchmarks.architectures.citing
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

import flowcore
from benchmarks.architectures import checking
from benchmarks.architectures.checking import AGREES, CLOSE, EVIDENCE_ONLY, NAME, REFUSED, WRONG
from flowcore.errors import RunFailure, located
from flowcore.models import memory
from flowcore.models.citing import reading

SENTENCES, QUESTION, ANSWER = ["the cat sat", "a dog ran", "the log"], "the mat", "on a mat"


def check(architecture: str) -> tuple[str, str]:
    if (usual := checking.check("writing", architecture)).verdict == REFUSED:
        return REFUSED, usual.reason
    memory.KEPT_FOR_BACKWARD, reading.CHUNK = 0, 4
    with tempfile.TemporaryDirectory() as scratch:
        plain = checking.saved("writing", architecture, folder := Path(scratch, NAME))
        try:
            model = flowcore.load_model(folder)
            found, shorter = (
                flowcore.cite(model, "\n\n".join(kept), QUESTION, ANSWER)
                for kept in (SENTENCES, SENTENCES[::2])
            )
            assert shorter.asking
            prompt, ids = shorter.asking.prompt.ids, shorter.asking.ids
            with torch.no_grad():
                steps = (plain(torch.tensor([prompt + ids[:at]])).logits[0, -1] for at in range(len(ids)))
                expected = sum(
                    float(logits.log_softmax(0)[one]) for logits, one in zip(steps, ids, strict=True)
                )
            measured = found.without(1).log_probability, shorter.whole.log_probability
            np.testing.assert_allclose(measured, expected, **CLOSE)
        except RunFailure as error:
            return WRONG, str(error)
        except flowcore.FlowcoreError as error:
            return REFUSED, str(error)
        except Exception as error:
            return WRONG, located(error)
    return (EVIDENCE_ONLY, found.no_flow) if found.no_flow else (AGREES, "")


def main() -> int:
    names = list(checking.classes("writing"))
    with ProcessPoolExecutor(initializer=checking.start_worker) as pool:
        outcomes = dict(zip(names, pool.map(check, names), strict=True))
    verdicts = [verdict for verdict, _ in outcomes.values()]
    print(*(f"{name} · {verdict} · {why}" for name, (verdict, why) in outcomes.items() if why), sep="\n")
    print(", ".join(f"{verdicts.count(one)} {one}" for one in (AGREES, EVIDENCE_ONLY, REFUSED, WRONG)))
    return WRONG in verdicts


if __name__ == "__main__":
    sys.exit(main())
