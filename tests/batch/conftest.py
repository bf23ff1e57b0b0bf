import pandas as pd
import pytest
import torch
import transformers

import flowcore
from flowcore.inputs.datasets import Row

WORDS = ["a", "the", "film", "plot", "was", "is", "not", "very", "good", "bad", "dull", "fine", "and", "but"]
TEXTS = [
    "the film was very good",
    "a dull plot , and not very fine",
    "Good films , but the plot is bad",
    "not a bad film",
    "the plot was dull and the film was bad",
    "very fine , very good",
]
SMALL = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16, "initializer_range": 0.3}


@pytest.fixture(scope="session")
def save_bert():
    def save(folder, seed=0, kind=transformers.BertForSequenceClassification):
        vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", "##s", *WORDS]
        config = transformers.BertConfig(
            vocab_size=len(vocabulary),
            num_hidden_layers=6,
            max_position_embeddings=32,
            id2label={0: "negative", 1: "positive"},
            **SMALL,
        )
        torch.manual_seed(seed)
        kind(config).save_pretrained(folder)
        transformers.BertTokenizer({word: i for i, word in enumerate(vocabulary)}).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def bert_folder(save_bert, tmp_path_factory):
    return save_bert(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def bert(bert_folder):
    return flowcore.load_model(bert_folder)


@pytest.fixture(scope="session")
def vit_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "tiny-vit"
    torch.manual_seed(0)
    config = transformers.ViTConfig(image_size=32, patch_size=8, num_hidden_layers=3, **SMALL)
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}'
    )
    return folder


@pytest.fixture
def rows():
    return [Row(index, f"line {index + 1}", text) for index, text in enumerate(TEXTS)]


@pytest.fixture
def pictures(tmp_path):
    from PIL import Image

    (folder := tmp_path / "pictures").mkdir()
    for name, angle in (("a.png", 0), ("c.png", 70)):
        Image.linear_gradient("L").rotate(angle).save(folder / name)
    (folder / "b.png").write_bytes((folder / "a.png").read_bytes()[:60])
    return folder


@pytest.fixture(scope="session")
def assert_same_tables():
    def check(one, other):
        for name in ("inputs", "scores", "words", "measures"):
            first, second = (pd.read_parquet(folder / f"{name}.parquet") for folder in (one, other))
            pd.testing.assert_frame_equal(first, second, rtol=1e-4, atol=1e-6)

    return check
