"""The models that the app offers, by page, and which others a server lets its users load."""

import ipaddress
import json
import os
from typing import NamedTuple

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DISTILBERT = "distilbert/distilbert-base-uncased"
BERT = "google-bert/bert-base-uncased"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
VIT = "google/vit-base-patch16-224"
DINOV2 = "facebook/dinov2-small"
GPT2 = "openai-community/gpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PYTHIA = "EleutherAI/pythia-160m"
FLAN = "google/flan-t5-small"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CHRONOS = "amazon/chronos-bolt-tiny"

# The command tells the app it starts what was named on its line.
ADDED_VARIABLE, CLOSED_VARIABLE = "FLOWCORE_MODELS", "FLOWCORE_CATALOGUE_ONLY"


class ListedModel(NamedTuple):
    title: str
    page: str
    source: str
    """A Hugging Face id; or a folder, which only the command line can name and no browser is shown."""
    is_folder: bool = False


BUILT_IN = (
    ListedModel("DistilBERT sentiment (SST-2)", "text", SST2),
    ListedModel("BERT-base", "text", BERT),
    ListedModel("DistilBERT, pretrained", "text", DISTILBERT),
    ListedModel("DistilBERT questions (SQuAD)", "text", SQUAD),
    ListedModel("ViT-B/16", "image", VIT),
    ListedModel("DINOv2-small", "image", DINOV2),
    ListedModel("GPT-2", "generate", GPT2),
    ListedModel("SmolLM2-135M-Instruct", "generate", SMOLLM),
    ListedModel("Pythia-160m", "generate", PYTHIA),
    ListedModel("FLAN-T5-small", "generate", FLAN),
    ListedModel("SmolVLM-256M-Instruct", "vision", SMOLVLM),
    ListedModel("Chronos-Bolt tiny", "series", CHRONOS),
)


def entries() -> dict[str, ListedModel]:
    """By the name that pages and links use."""
    added = [ListedModel(*fields) for fields in json.loads(os.environ.get(ADDED_VARIABLE, "[]"))]
    return {entry.title if entry.is_folder else entry.source: entry for entry in (*BUILT_IN, *added)}


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False
