"""Each input page's worked examples. The first is the one it opens on."""

from typing import Any

import numpy as np

from flowcore.inputs.series import Series
from flowcore.models import catalogue

PHOTOS = ("cat", "cat-and-coffee", "coffee", "astronaut", "rocket")
SERIES = ("demand", "sales", "sensor")

EXAMPLES: dict[str, dict[str, dict[str, Any]]] = {
    "text": {
        "Mixed review": {
            "model": catalogue.SST2,
            "text": "A thin plot, saved by wonderful acting and a moving ending.",
        },
        "Negation": {"model": catalogue.SST2, "text": "The jokes are not funny, although the music is nice."},
        "Fill the mask": {"model": catalogue.BERT, "text": "The capital of France is [MASK]."},
        "Question": {
            "model": catalogue.SQUAD,
            "text": "When does the ferry leave?",
            "pair": "The bus leaves at noon from the square. The ferry leaves at dawn from the old harbour.",
        },
        "Entities": {
            "model": catalogue.NER,
            "text": "Liverpool signed Ada Mensah, who grew up in Liverpool.",
        },
        "Own labels": {
            "model": catalogue.MNLI,
            "text": "I was charged twice this month.",
            "labels": "billing, delivery, praise",
        },
        "Similarity": {
            "model": catalogue.MINILM,
            "text": "How do I reset my password?",
            "pair": "I forgot my login details.",
        },
        "Reranking": {
            "model": catalogue.RERANKER,
            "text": "When does the ferry leave?",
            "pair": "The ferry departs at dawn from the old harbour.",
        },
    },
    "image": {
        "Two objects": {"model": catalogue.VIT, "sample": "cat-and-coffee", "label": ""},
        "Ask about the cat": {"model": catalogue.VIT, "sample": "cat-and-coffee", "label": "Egyptian cat"},
        "Cat": {"sample": "cat"},
        "Coffee": {"sample": "coffee"},
        "Astronaut": {"sample": "astronaut"},
        "Rocket": {"sample": "rocket"},
    },
    "generate": {
        "Next word": {
            "model": catalogue.GPT2,
            "text": "The Eiffel Tower is in the city of",
        },
        "Contrast": {
            "model": catalogue.GPT2,
            "text": "The keys to the old wooden cabinet",
            "label": " are",
            "against": " is",
        },
        "Chat": {
            "model": catalogue.SMOLLM,
            "text": "What is the capital of France?",
            "generate": 16,
            "step": 5,
        },
        "Translate": {
            "model": catalogue.FLAN,
            "text": "Translate to German: The house is small.",
            "generate": 16,
            "step": 1,
        },
    },
    "vision": {
        "Which animal?": {
            "model": catalogue.SMOLVLM,
            "sample": "cat-and-coffee",
            "text": "Which animal is in the picture? Answer in one word.",
        },
        "Which drink?": {
            "model": catalogue.SMOLVLM,
            "sample": "cat-and-coffee",
            "text": "Which drink is in the picture? Answer in one word.",
        },
        "Astronaut": {
            "model": catalogue.SMOLVLM,
            "sample": "astronaut",
            "text": "What colour is her suit? Answer in one word.",
        },
        "Match a caption": {
            "model": catalogue.SIGLIP,
            "sample": "cat-and-coffee",
            "text": "a cat and a cup of coffee",
        },
    },
    "series": {
        "Hourly demand": {"model": catalogue.CHRONOS, "sample": "demand"},
        "Monthly sales": {"sample": "sales"},
        "Sensor with a jump": {"sample": "sensor"},
    },
}


def sample_series(name: str) -> Series:
    """Made by formula, so that what drives each one is known."""
    rng, made_up = np.random.default_rng(0), ("This sample is synthetic.",)
    if name == "sales":
        month = np.arange(192)
        values = (200 + 1.5 * month) * (1 + 0.25 * np.cos(2 * np.pi * (month + 1) / 12)) + rng.normal(
            0, 8, len(month)
        )
        return Series(values, (np.datetime64("2009-01") + month).astype("M8[ns]"), "Sales", made_up)
    if name == "sensor":
        day = np.arange(320)
        values = 20 + np.sin(2 * np.pi * day / 7) + 6 * (day >= 280) + rng.normal(0, 0.3, len(day))
        return Series(values, (np.datetime64("2024-01-01") + day).astype("M8[ns]"), "Temperature", made_up)
    hour = np.arange(28 * 24)
    values = (
        60 - 18 * np.cos(2 * np.pi * hour / 24) - 9 * (hour // 24 % 7 >= 5) + rng.normal(0, 1.5, len(hour))
    )
    return Series(values, (np.datetime64("2024-03-04T00") + hour).astype("M8[ns]"), "Demand", made_up)
