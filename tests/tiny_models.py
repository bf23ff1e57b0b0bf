"""Tiny random models built from configs, each with an input that suits it."""

import copy
import json

import numpy as np
from PIL import Image

SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "initializer_range": 0.3,
}
SPECIALS = [
    "<s>",
    "<pad>",
    "</s>",
    "<mask>",
    "<image>",
    "<fake_token_around_image>",
    "<global-img>",
    "<|turn|>",
]
WORDS = SIZES | {"vocab_size": 256 + len(SPECIALS), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
GROUPED = WORDS | {"num_key_value_heads": 1, "head_dim": 8}
PIXELS = SIZES | {"image_size": 32, "patch_size": 8}
TOWER = PIXELS | {"num_hidden_layers": 1, "initializer_range": 0.02}
TEMPLATE = (
    "{% for part in messages[0].content %}{% if part is string %}{{ part }}{% elif part.type == 'image' "
    "%}<image>"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}<|turn|>A:"
)
SQUEEZE = {"size": {"height": 32, "width": 32}}
CROP = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}, "do_center_crop": True}

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 90, 3), np.uint8))
TEXT, PAIR = {"text": "a fine cat"}, {"text": "who?", "text_pair": "a fine cat"}
IMAGE, CHAT = {"image": PHOTO}, {"text": "a cat?", "generate": 3, "step": 2}
TAGS = ("O", "B-ORG", "I-ORG", "B-LOC", "I-LOC")
ENTAILMENT = {
    "id2label": {0: "contradiction", 1: "neutral", 2: "entailment"},
    "label2id": {"contradiction": 0, "neutral": 1, "entailment": 2},
}
ZERO_SHOT = TEXT | {"labels": ["pet", "money", "it"], "hypothesis": "{}!"}
TOWERS = {
    "text_config": WORDS | {"max_position_embeddings": 14, "num_hidden_layers": 2},
    "vision_config": PIXELS,
}
QWEN_TOWER = {
    "depth": 1,
    "embed_dim": 16,
    "hidden_size": 16,
    "num_heads": 2,
    "patch_size": 4,
    "spatial_merge_size": 2,
}
QWEN_MARKERS = {
    "video_token_id": 3,
    "image_token_id": 4,
    "vision_start_token_id": 5,
    "vision_end_token_id": 6,
}
QWEN_PROCESSOR = (
    "Qwen2VL",
    {"patch_size": 4, "merge_size": 2, "size": {"shortest_edge": 64, "longest_edge": 1600}},
)
QWEN_TEXT = GROUPED | {
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
}
T5 = {
    "vocab_size": WORDS["vocab_size"],
    "d_model": 16,
    "d_kv": 8,
    "d_ff": 24,
    "num_layers": 2,
    "num_heads": 2,
    "decoder_start_token_id": 1,
    "pad_token_id": 1,
    "eos_token_id": 2,
}
BART = {
    "vocab_size": WORDS["vocab_size"],
    "d_model": 16,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
    "init_std": 0.3,
}
CHRONOS = {
    "context_length": 96,
    "prediction_length": 4,
    "input_patch_size": 8,
    "input_patch_stride": 8,
    "quantiles": [0.1, 0.5, 0.9],
    "use_reg_token": True,
}

# name: (model class, its config, image processor class and options, input)
MODELS = {
    "bert-classifier": ("BertForSequenceClassification", WORDS | {"num_labels": 3}, None, PAIR),
    "bert-regression": ("BertForSequenceClassification", WORDS | {"num_labels": 1}, None, TEXT),
    "bert-encoder": ("BertModel", WORDS, None, TEXT),
    "bert-questions": ("BertForQuestionAnswering", WORDS, None, PAIR),
    "roberta-mask": (
        "RobertaForMaskedLM",
        WORDS | {"max_position_embeddings": 42},
        None,
        {"text": "a [MASK] cat"},
    ),
    "deberta": (
        "DebertaV2ForSequenceClassification",
        WORDS | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "pooler_hidden_size": 16},
        None,
        TEXT,
    ),
    "gpt2-classifier": ("GPT2ForSequenceClassification", WORDS, None, TEXT),
    "gpt2-unpadded": ("GPT2ForSequenceClassification", WORDS | {"pad_token_id": None}, None, TEXT),
    "bert-tagger": (
        "BertForTokenClassification",
        WORDS | {"id2label": dict(enumerate(TAGS))},
        None,
        TEXT,
    ),
    "bert-zero-shot": ("BertForSequenceClassification", WORDS | ENTAILMENT, None, ZERO_SHOT),
    "bart-pair": ("BartForSequenceClassification", BART | ENTAILMENT, None, PAIR),
    "bart-zero-shot": ("BartForSequenceClassification", BART | ENTAILMENT, None, ZERO_SHOT),
    "bert-embedder": ("BertModel", WORDS, None, {"text": "a cat", "text_pair": "my old dog"}),
    "clip": ("CLIPModel", TOWERS, ("CLIP", CROP), TEXT | IMAGE),
    "siglip": ("SiglipModel", TOWERS, ("Siglip", SQUEEZE), TEXT | IMAGE),
    "gpt-oss": (
        "GptOssForCausalLM",
        GROUPED | {"num_local_experts": 2, "num_experts_per_tok": 2},
        None,
        TEXT,
    ),
    "gpt2": ("GPT2LMHeadModel", WORDS, None, TEXT),
    "llama": ("LlamaForCausalLM", GROUPED, None, CHAT),
    "qwen2": ("Qwen2ForCausalLM", GROUPED, None, CHAT),
    "qwen3": ("Qwen3ForCausalLM", GROUPED, None, CHAT),
    "t5": ("T5ForConditionalGeneration", T5, None, CHAT),
    "bart": ("BartForConditionalGeneration", BART, None, CHAT),
    "vit": ("ViTForImageClassification", PIXELS | {"num_labels": 4}, ("ViT", SQUEEZE), IMAGE),
    "vit-oblong": (
        "ViTForImageClassification",
        PIXELS | {"image_size": [24, 44]},
        ("ViT", {"size": {"height": 24, "width": 44}}),
        IMAGE,
    ),
    "deit": (
        "DeiTForImageClassificationWithTeacher",
        PIXELS,
        ("DeiT", CROP | {"size": {"height": 40, "width": 40}}),
        IMAGE,
    ),
    "dinov2-registers": (
        "Dinov2WithRegistersModel",
        PIXELS | {"num_register_tokens": 2},
        ("Bit", CROP),
        IMAGE,
    ),
    "dinov2-classifier": ("Dinov2ForImageClassification", PIXELS, ("Bit", CROP), IMAGE),
    "mean-pooled": ("IJepaForImageClassification", PIXELS, ("ViT", SQUEEZE), IMAGE),
    "llava": (
        "LlavaForConditionalGeneration",
        {
            "text_config": GROUPED | {"model_type": "llama"},
            "vision_config": TOWER | {"model_type": "clip_vision_model"},
            "image_token_id": 4,
            "vision_feature_layer": -1,
        },
        ("Llava", {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}, "do_pad": True}),
        CHAT | IMAGE,
    ),
    "qwen2-vl": (
        "Qwen2VLForConditionalGeneration",
        {
            "text_config": QWEN_TEXT,
            "vision_config": QWEN_TOWER,
        }
        | QWEN_MARKERS,
        QWEN_PROCESSOR,
        CHAT | IMAGE,
    ),
    "qwen3-vl": (
        "Qwen3VLForConditionalGeneration",
        {
            "text_config": QWEN_TEXT,
            "vision_config": QWEN_TOWER
            | {"out_hidden_size": 16, "intermediate_size": 24, "deepstack_visual_indexes": [0]},
        }
        | QWEN_MARKERS,
        QWEN_PROCESSOR,
        CHAT | IMAGE,
    ),
    "gemma3": (
        "Gemma3ForConditionalGeneration",
        {
            "text_config": GROUPED,
            "vision_config": TOWER | {"patch_size": 4},
            "mm_tokens_per_image": 16,
            "image_token_index": 6,
            "boi_token_index": 4,
            "eoi_token_index": 5,
        },
        ("Gemma3", SQUEEZE),
        CHAT | IMAGE,
    ),
    "idefics3": (
        "Idefics3ForConditionalGeneration",
        {
            "text_config": GROUPED | {"model_type": "llama"},
            "vision_config": TOWER | {"patch_size": 4},
            "image_token_id": 4,
            "scale_factor": 2,
            "pad_token_id": 1,
        },
        ("Idefics3", {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}),
        CHAT | IMAGE,
    ),
    "chronos": ("", T5 | {"chronos_config": CHRONOS}, None, {"series": np.sin(np.arange(60.0)), "step": 1}),
}
HEADLESS = ("bert-encoder", "dinov2-registers")
ANSWERING = [name for name in MODELS if name not in HEADLESS]


def byte_tokenizer(framed):
    """One token for each byte, so that characters split as awkwardly as they can."""
    import tokenizers
    from transformers import PreTrainedTokenizerFast

    pieces = [*SPECIALS, *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    core = tokenizers.Tokenizer(
        tokenizers.models.BPE({piece: index for index, piece in enumerate(pieces)}, [])
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    if framed:
        core.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 0), ("</s>", 2)]
        )
    named = dict(zip(("bos_token", "pad_token", "eos_token", "mask_token"), SPECIALS, strict=False))
    return PreTrainedTokenizerFast(
        tokenizer_object=core, extra_special_tokens=SPECIALS[4:], chat_template=TEMPLATE, **named
    )


def build(name, **settings):
    import torch
    import transformers

    kind, config, *_ = MODELS[name]
    if not kind:
        from chronos.chronos_bolt import ChronosBoltModelForForecasting as model_class
    else:
        model_class = getattr(transformers, kind)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**copy.deepcopy(config) | settings)).eval()
    if model.can_generate():
        model.generation_config.eos_token_id = model.generation_config.forced_eos_token_id = None
    if name == "gemma3":  # whose projection starts at zero, so that no photo would matter
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight, std=0.3)
    return model


def image_processor(name):
    import transformers

    kind, options = MODELS[name][2]
    return getattr(transformers, f"{kind}ImageProcessorPil")(**options)


def save(name, folder, **settings):
    *_, processor, example = MODELS[name]
    build(name, **settings).save_pretrained(folder)
    if "text" in example:
        byte_tokenizer(framed=any(part in name for part in ("bert", "t5", "bart", "lip"))).save_pretrained(
            folder
        )
    if processor:
        image_processor(name).save_pretrained(folder)
    if "embedder" in name:
        save_pooling(folder, {"pooling_mode_mean_tokens": True})
    return folder


def save_pooling(folder, config, *later):
    """As sentence-transformers lays it out."""
    steps = [("Transformer", ""), *((kind, f"{at}_{kind}") for at, kind in enumerate(("Pooling", *later), 1))]
    layout = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in steps]
    (folder / "modules.json").write_text(json.dumps(layout))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(config))
