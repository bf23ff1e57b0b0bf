"""A tiny random model of any architecture, made by shrinking its default configuration."""

import copy
from dataclasses import fields
from typing import Any

import tokenizers
import torch
import transformers

from benchmarks.architectures.quirks import QUIRKS

WORDS = [
    "<s>",
    "<pad>",
    "</s>",
    "<mask>",
    "<unk>",
    *["a", "the", "cat", "dog", "sat", "ran", "on", "under", "mat", "log", "and", "who", "?"],
]
WIDTH, LAYERS, HEADS, SIDE, PATCH, VOCABULARY = 32, 2, 4, 32, 8, 64
MOST_PARAMETERS = 30_000_000
# The settings that are shrunk, by their size.
SETTINGS: list[tuple[Any, str]] = [
    (
        WIDTH,
        "hidden_size d_model n_embd dim emb_dim embed_dim embedding_size embedding_dim word_embed_proj_dim "
        "input_embedding_size output_embedding_size pooler_hidden_size true_hidden_size "
        "intra_bottleneck_size projection_dim projection_size out_hidden_size lru_width text_hidden_size "
        "entity_emb_size attention_hidden_size",
    ),
    (
        48,
        "intermediate_size d_ff ffn_dim n_inner hidden_dim encoder_ffn_dim decoder_ffn_dim d_inner dff "
        "ffn_hidden_size intermediate_size_mlp dense_intermediate_size mlp_dim dim_ff",
    ),
    (
        16,
        "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size "
        "expert_ffn_hidden_size moe_shared_expert_intermediate_size expert_intermediate_size kv_lora_rank "
        "q_lora_rank o_lora_rank",
    ),
    (
        LAYERS,
        "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers "
        "depth num_encoder_layers",
    ),
    (
        HEADS,
        "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads "
        "attention_heads num_key_value_heads num_kv_heads num_encoder_attention_heads "
        "num_decoder_attention_heads mamba_n_heads mamba_num_heads linear_num_key_heads "
        "linear_num_value_heads linear_num_heads index_n_heads",
    ),
    (
        WIDTH // HEADS,
        "head_dim d_kv d_head kv_channels v_head_dim qk_rope_head_dim qk_nope_head_dim global_head_dim "
        "rotary_dim linear_key_head_dim linear_value_head_dim linear_head_dim mamba_d_state ssm_state_size "
        "dim_head",
    ),
    (16, "mamba_d_head mamba_head_dim index_head_dim mamba_chunk_size"),
    (4, "num_experts num_local_experts n_routed_experts moe_num_experts"),
    (2, "num_experts_per_tok moe_k moe_topk top_k_experts num_experts_per_token"),
    (1, "n_group topk_group n_groups mamba_n_groups first_k_dense_replace"),
    (
        VOCABULARY,
        "vocab_size src_vocab_size tgt_vocab_size decoder_vocab_size unpadded_vocab_size entity_vocab_size "
        "vocab_size_per_layer_input",
    ),
    (SIDE, "image_size"),
    (PATCH, "patch_size"),
    (0, "bos_token_id bos_index"),
    (1, "pad_token_id pad_index"),
    (2, "eos_token_id decoder_start_token_id sep_token_id eos_index"),
    # Larger than the usual 0.02, so that every word moves the answer and a mistake would show.
    (0.2, "initializer_range init_std"),
]
SIZES = {name: size for size, names in SETTINGS for name in names.split()}
# Given even where the default is None.
ALWAYS = (
    "pad_token_id",
    "head_dim",
    "num_key_value_heads",
    "vocab_size",
    "num_experts_per_tok",
    "n_routed_experts",
    "num_experts",
    "moe_intermediate_size",
    "top_k_experts",
)


def config_of(kind: Any, **settings: Any) -> Any:
    return _shrunk(kind, settings)


def _shrunk(kind: Any, settings: dict[str, Any], default: Any = None) -> Any:
    quirks = copy.deepcopy(QUIRKS.get(kind.model_type, {}))
    start = quirks.pop("start", {})
    default = default or kind(**start)
    quirks |= {
        name: quirks.get(name, {}) | settings.pop(name)
        for name in list(settings)
        if name in default.sub_configs
    }
    given: dict[str, Any] = {}
    saved = default.to_dict()
    layers = quirks.get("num_hidden_layers", LAYERS)
    for name in (field.name for field in fields(kind) if field.name in saved):
        value = saved[name]
        if name in default.sub_configs and isinstance(
            part := getattr(default, name), transformers.PreTrainedConfig
        ):
            given[name] = _shrunk(type(part), quirks.pop(name, {}), part)
        elif name in SIZES and (type(value) in (int, float) or (value is None and name in ALWAYS)):
            given[name] = SIZES[name]
        elif name.endswith(("_token_id", "_token_index")) and value is not None:
            given[name] = SIZES.get(name, VOCABULARY - 1 - len(given) % 32)
        elif name == "rope_parameters" and value and (head := quirks.get("head_dim", WIDTH // HEADS)):
            is_sectioned = "mrope_section" in value or quirks.pop("is_sectioned", False)
            pairs = int(head * value.get("partial_rotary_factor", 1)) // 2
            given[name] = value | (
                {"mrope_section": [pairs - 2 * (pairs // 3), pairs // 3, pairs // 3]} if is_sectioned else {}
            )
        elif isinstance(value, list) and len(value) == saved.get("num_hidden_layers"):
            # One layer of each kind, where there are two.
            kinds = [one for at, one in enumerate(value) if one not in value[:at]]
            given[name] = (kinds * layers)[:layers]
    quirks.pop("is_sectioned", None)
    return kind(**given | quirks | settings)


def model_of(kind: Any, config: Any) -> Any:
    with torch.device("meta"):
        if (count := kind(copy.deepcopy(config)).num_parameters()) > MOST_PARAMETERS:
            raise ValueError(f"still {count:,} parameters")
    torch.manual_seed(0)
    model = kind(config).eval()
    # Weights that start at zero, such as a gate's, would hide whole layers from the checks.
    with torch.no_grad():
        for weight in model.parameters():
            if weight.is_floating_point() and not weight.any():
                weight.normal_(0, 0.1)
    return model


def tokenizer_of(is_framed: bool) -> Any:
    """One token for each word."""
    core = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>")
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    if is_framed:
        core.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A </s>", "<s> $A </s> </s> $B </s>", [("<s>", 0), ("</s>", 2)]
        )
    names = ("bos_token", "pad_token", "eos_token", "mask_token", "unk_token")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, **dict(zip(names, WORDS, strict=False))
    )


def processor() -> Any:
    return transformers.ViTImageProcessorPil(size={"height": SIDE, "width": SIDE})
