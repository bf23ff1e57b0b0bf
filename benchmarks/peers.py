"""SHAP and Captum as flowcore methods, each used as its own documentation shows, on a text classifier."""

from typing import Any

import numpy as np
import shap
import torch
from captum.attr import LayerIntegratedGradients
from transformers import pipeline

import flowcore


def _text(run: Any) -> str:
    return "".join(run.record.tokens[position].text for position in run.record.content).strip()


class Shap(flowcore.Method):
    name, title, signed = "shap", "SHAP, default text explainer", True

    def __init__(self, model: str) -> None:
        classifier = pipeline("text-classification", model, top_k=None)
        self.explainer = shap.Explainer(shap.models.TransformersPipeline(classifier, rescale_to_logits=True))
        self.classes = classifier.model.config.label2id

    def scores(self, run: Any) -> np.ndarray:
        return self.explainer([_text(run)], silent=True).values[0][:, self.classes[run.answer.label]]


class Captum(flowcore.Method):
    name, title, signed = "captum", "Captum, integrated gradients, 50 steps", True

    def __init__(self, model: str) -> None:
        classifier = pipeline("text-classification", model)
        self.model, self.tokenizer = classifier.model, classifier.tokenizer

    def scores(self, run: Any) -> np.ndarray:
        chosen = self.model.config.label2id[run.answer.label]

        def log_odds(ids: torch.Tensor) -> torch.Tensor:
            logits = self.model(ids).logits
            return logits[:, chosen] - logits[:, 1 - chosen]

        ids = self.tokenizer(_text(run), return_tensors="pt").input_ids
        blank = ids.clone()
        blank[:, 1:-1] = self.tokenizer.pad_token_id
        method = LayerIntegratedGradients(log_odds, self.model.get_input_embeddings())
        return method.attribute(ids, blank, n_steps=50).sum(dim=2)[0].detach().numpy()
