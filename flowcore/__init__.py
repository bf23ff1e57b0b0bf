"""Attention Flow Explorer: see how information moves through a transformer."""

from flowcore.engine.network import Network
from flowcore.engine.pair import PairFlow, max_flow
from flowcore.engine.prune import prune
from flowcore.engine.rollout import rollout
from flowcore.engine.solve import flow_matrix, flow_to
from flowcore.errors import FlowcoreError, InputError, ModelError
