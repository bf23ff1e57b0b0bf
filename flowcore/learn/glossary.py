"""The terms that the app uses, in plain words. Other pages link to the anchors, so keep them stable."""

from typing import NamedTuple


class Term(NamedTuple):
    name: str
    meaning: str
    lesson: int = 0
    """The lesson that teaches it, if one does."""


TERMS = {
    "ablation": Term(
        "Ablation",
        "Removing a signal inside the model and measuring what changes. It means little without a control, "
        "which removes as many other directions, chosen at random.",
        10,
    ),
    "attention": Term(
        "Attention",
        "The weights with which a token (the query) mixes in other tokens (the keys) in one layer. They sum "
        "to 1. Raw attention shows one layer's weights, which point at positions that already hold mixtures.",
        1,
    ),
    "flow": Term(
        "Attention flow",
        "Treat each attention weight, with the residual connection, as the capacity of a pipe. A token's "
        "score is the most that can flow from it to the target: its maximum flow. Each token is solved "
        "alone, so scores are not shares of a whole. On real models the first or last layer often decides "
        "them, and many can tie. Flow shows what could pass, not what caused the answer.",
        4,
    ),
    "attention-sink": Term(
        "Attention sink",
        "A token, often the first, where heads put attention that they have no other use for. It can score "
        "highly whatever it says.",
    ),
    "attnlrp": Term(
        "AttnLRP",
        "A backward pass that shares the output out among the tokens. Unlike a plain gradient, it does not "
        "go flat when the model is sure. It guides evidence, and is one of the trust check's baselines.",
    ),
    "augmenting-path": Term(
        "Augmenting path",
        "A path from source to target with room for more flow. It may run backwards along a pipe, taking "
        "back flow that was sent before. When none is left, the flow is at its maximum.",
        4,
    ),
    "bridge": Term(
        "Bridge",
        "FlowPrune's stand-in for a run of layers. It joins whatever they connected, with pipes too wide to "
        "hold anything back, so it can raise a flow but never lower it.",
        6,
    ),
    "causal-mask": Term(
        "Causal mask",
        "The rule in a text generator that a token reads only itself and earlier tokens. Early tokens then "
        "have more routes, and a head start in flow and rollout. “Relative to uniform attention” divides "
        "each score by what evenly spread attention would give.",
    ),
    "circuit": Term(
        "Circuit",
        "A graph of the parts of a model behind one answer to one prompt. A few directions account for a "
        "head's preference for a token; the parts that wrote along them become its edges, and are traced in "
        "turn. Each edge can be tested by ablation.",
        10,
    ),
    "comprehensiveness": Term(
        "Comprehensiveness",
        "How far the answer's probability falls without a method's top parts, averaged over the top 10, 20 "
        "and 50%. Higher is better.",
        9,
    ),
    "contrast": Term(
        "Contrast",
        "A rival answer to explain against: why this one rather than that one? Evidence then counts what "
        "separates the two. Attention, rollout and attention flow do not depend on it.",
    ),
    "evidence": Term(
        "Evidence",
        "Each word's, region's or span's share of one chosen answer, for it or against it. It is measured by "
        "removing parts and rerunning the model, and gradients guide it where there are too many parts to "
        "try. The output with the whole input removed, plus the scores, is the real output. A quick "
        "estimate comes first, from a few reruns. Evidence with no model to rerun comes from gradients "
        "alone, and is called an unchecked estimate.",
        7,
    ),
    "faithfulness": Term(
        "Faithfulness",
        "Whether an explanation matches what the model relies on, as opposed to merely looking plausible. "
        "The app removes the top parts, reruns the model and compares with removing random ones. A "
        "shortened input can be unlike any that the model was trained on, so the test is not a proof.",
        9,
    ),
    "flow-map": Term(
        "Flow map",
        "A picture of how the input becomes the answer. Each word, region or span has a lane, and the layers "
        "run from left to right. A band is one route. Where it changes lanes, one token hands evidence to "
        "another, which is a hand-over. A hatched band is evidence whose route could not be traced, and a "
        "band that ends in a cross was cancelled by evidence for the other side.",
        8,
    ),
    "flowprune": Term(
        "FlowPrune",
        "A faster, approximate attention flow. It drops edges under a threshold, lets random paths vote for "
        "the layer of their weakest edge, keeps the first, last and best-voted layers, and bridges the rest. "
        "The retain rate is the share of layers left, bridges included.",
        6,
    ),
    "gradient": Term(
        "Gradient",
        "How much the answer would change for a very small change in something, such as one weight.",
    ),
    "head": Term(
        "Head",
        "One of several attention patterns that a layer computes side by side. Flow and rollout average "
        "them, unless you choose one head or the largest weight of any.",
    ),
    "integrated-gradients": Term(
        "Integrated gradients",
        "The gradient, added up along a straight line from a blank input to the real one. It is one of the "
        "trust check's baselines.",
    ),
    "leave-one-out": Term(
        "Leave-one-out",
        "Remove one word, rerun the model and record the change; repeat for every word. It is a direct "
        "measurement, but it misses words that can stand in for each other.",
    ),
    "log-odds": Term(
        "Log-odds",
        "A probability on a scale with no ends: 0 is 50%, 2.2 is 90% and 6.9 is 99.9%, and −2.2 is 10%. "
        "Evidence for a class or a word is in this unit, because it still moves when the model is sure.",
        7,
    ),
    "minimum-cut": Term(
        "Minimum cut",
        "The narrowest set of pipes whose removal separates source from target. Its total capacity equals "
        "the maximum flow, so it shows where the bottleneck is. Several cuts can tie.",
        5,
    ),
    "residual-connection": Term(
        "Residual connection",
        "The path that carries a token's content past a layer, for the layer's output to be added to. Flow "
        "and rollout model it by adding 1 to each token's attention to itself and rescaling to a sum of 1.",
        2,
    ),
    "rollout": Term(
        "Rollout",
        "The product of all layers' attention matrices, residual connections included. It gives each input "
        "token's share of the target, supposing that layers do nothing but mix.",
        3,
    ),
    "singular-vector": Term(
        "Singular vector",
        "One of the separate directions along which a head compares a query with a key. A key's score "
        "splits into one part for each.",
        10,
    ),
    "sufficiency": Term(
        "Sufficiency",
        "How far the answer's probability falls when only a method's top parts are kept. Lower is better.",
        9,
    ),
    "target": Term(
        "Target",
        "The position, after the last layer, that scores are traced to. By default it is whatever the output "
        "reads, such as a classifier's summary token or a generator's last token.",
    ),
    "threshold": Term(
        "Threshold",
        "Edges weaker than this, relative to the network's scale, are dropped before flow is solved. That "
        "can only lower a flow, by no more than the capacity dropped.",
        6,
    ),
    "token": Term(
        "Token",
        "One piece of the input as the model sees it: a word or part of one, a patch of a photo, or a "
        "stretch of a time series. Models also add special tokens of their own, such as [CLS].",
        1,
    ),
    "top-k-iou": Term(
        "Top-k IoU",
        "Intersection over union of two rankings' top k tokens: those in both, divided by those in either. "
        "It is 100% when they pick the same tokens. Where scores tie, it depends on how ties are broken.",
    ),
}

REFERENCES = (
    ("Abnar & Zuidema, ACL 2020", "Attention rollout and attention flow."),
    ("Achtibat et al., ICML 2024", "AttnLRP."),
    ("Azarkhalili & Libbrecht, Generalized Attention Flow", "Flow with capacities from gradients."),
    ("Chefer et al., ICCV 2021", "Attention weighted by its gradient, and gradient rollout."),
    ("DeYoung et al., 2020", "Comprehensiveness and sufficiency."),
    ("Ford & Fulkerson", "Augmenting paths, and the equality of maximum flow and minimum cut."),
    ("Franco & Crovella, NeurIPS 2025", "Attention-causal communication, the method behind Circuits."),
    ("Sundararajan et al., ICML 2017", "Integrated gradients."),
    ("Xu et al., NeurIPS 2025", "FlowPrune."),
)
