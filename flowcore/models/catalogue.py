"""Well-known models, with what each takes as input, so that they can be offered before they are loaded."""

from typing import NamedTuple

from flowcore.models import request
from flowcore.models.request import Signature

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DISTILBERT = "distilbert/distilbert-base-uncased"
BERT = "google-bert/bert-base-uncased"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
NER = "dslim/bert-base-NER"
MNLI = "facebook/bart-large-mnli"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SIGLIP = "google/siglip-base-patch16-224"
VIT = "google/vit-base-patch16-224"
DINOV2 = "facebook/dinov2-small"
GPT2 = "openai-community/gpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PYTHIA = "EleutherAI/pythia-160m"
FLAN = "google/flan-t5-small"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CHRONOS = "amazon/chronos-bolt-tiny"


class ListedModel(NamedTuple):
    title: str
    signature: Signature
    source: str
    """A Hugging Face id; or a folder, which only the command line can name and no browser is shown."""
    is_folder: bool = False
    model_type: str = ""
    """As in its configuration. The built-in list gives it only for causal language models."""


BUILT_IN = (
    ListedModel("DistilBERT sentiment (SST-2)", request.TEXT, SST2),
    ListedModel("BERT-base", request.TEXT, BERT),
    ListedModel("DistilBERT, pretrained", request.TEXT, DISTILBERT),
    ListedModel("DistilBERT questions (SQuAD)", request.TEXT_PAIR, SQUAD),
    ListedModel("BERT named entities", request.TEXT, NER),
    ListedModel("BART zero-shot (MNLI)", request.TEXT_AND_LABELS, MNLI),
    ListedModel("MiniLM embeddings", request.TEXTS_APART, MINILM),
    ListedModel("MiniLM reranker (MS MARCO)", request.TEXT, RERANKER),
    ListedModel("ViT-B/16", request.IMAGE, VIT),
    ListedModel("DINOv2-small", request.IMAGE, DINOV2),
    ListedModel("GPT-2", request.PROMPT, GPT2, model_type="gpt2"),
    ListedModel("SmolLM2-135M-Instruct", request.PROMPT, SMOLLM, model_type="llama"),
    ListedModel("Pythia-160m", request.PROMPT, PYTHIA, model_type="gpt_neox"),
    ListedModel("FLAN-T5-small", request.SOURCE_TEXT, FLAN),
    ListedModel("SmolVLM-256M-Instruct", request.IMAGE_AND_TEXT, SMOLVLM),
    ListedModel("SigLIP photo and caption", request.IMAGE_AND_CAPTION, SIGLIP),
    ListedModel("Chronos-Bolt tiny", request.SERIES, CHRONOS),
)
