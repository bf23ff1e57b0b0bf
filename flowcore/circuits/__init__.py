"""Why a head attends where it does: attention-causal communication (Franco & Crovella, NeurIPS 2025).

A few singular vectors of a head's query-key form account for its preference for one token. The components
that wrote along those vectors caused that attention. Following them back from an answer gives a circuit,
from one forward pass. Start from `Tracer`; only it loads torch.
"""

from typing import TYPE_CHECKING, Any

from flowcore.circuits.circuit import Circuit
from flowcore.circuits.merging import MergedCircuit
from flowcore.circuits.tasks import KNOWN_IOI_HEADS, TASKS, Prompt

if TYPE_CHECKING:
    from flowcore.circuits.tracer import Tracer

__all__ = ["KNOWN_IOI_HEADS", "TASKS", "Circuit", "MergedCircuit", "Prompt", "Tracer"]


def __getattr__(name: str) -> Any:
    if name == "Tracer":
        from flowcore.circuits.tracer import Tracer

        return Tracer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
