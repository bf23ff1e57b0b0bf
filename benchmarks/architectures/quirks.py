"""What some architectures need, beyond shrinking, before transformers itself can run them."""

from typing import Any

QUIRKS: dict[str, dict[str, Any]] = {}


def _add(names: str, **settings: Any) -> None:
    for name in names.split():
        QUIRKS.setdefault(name, {}).update(settings)


def _rope(**more: Any) -> dict[str, Any]:
    return {"rope_type": "default", "rope_theta": 1e4} | more


HYBRID, EXPERTS = ["linear_attention", "full_attention"], ["dense", "sparse"]
ENCODER = {
    "model_type": "bert",
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 64,
}

_add("t5 longt5 switch_transformers encoder-decoder", decoder_start_token_id=1)
_add(
    "encoder-decoder",
    start={"encoder": ENCODER, "decoder": ENCODER},
    decoder={"is_decoder": True, "add_cross_attention": True},
)
_add("xmod", default_language="en_XX")
_add("gpt_neo", attention_types=[[["global", "local"], 1]])
_add("reformer", axial_pos_embds=False, attn_layers=["local", "local"], attention_head_size=8)
_add("dbrx", attn_config={"rope_theta": 1e4, "clip_qkv": 8.0})
_add("dots1", n_shared_experts=1)
_add("zaya", num_experts_per_tok=1)
_add("kolibri1_1 neomme", head_dim=16)
_add("kolibri1_1", index_num_heads=1)
_add(
    "gemma4_assistant",
    start={
        "text_config": {
            "model_type": "gemma4_text",
            "hidden_size_per_layer_input": 0,
            "vocab_size_per_layer_input": 0,
        }
    },
)
_add("mimo_v2_flash", num_key_value_heads=2, head_dim=24)
_add(
    "blt",
    encoder_hash_byte_group_vocab=16,
    encoder_config={"hidden_size_global": 32},
    decoder_config={"hidden_size_global": 32},
)
_add(
    "dory",
    num_hidden_layers=6,
    n_input_layers=2,
    n_recurrent_layers=2,
    n_output_layers=2,
    layer_types=["full_attention", "mlp"] * 3,
)
_add("dots3_note_text dots3_note_vision_encoder diffusion_gemma_text", per_layer_config={})
_add("dots3_note_text", shared_experts_intermediate_size=16, head_dim=16, qk_head_dim=16)
_add("gemma3n_text", num_kv_shared_layers=0)
_add("cohere_compass_text", rope_parameters={"full_attention": _rope(mrope_section=[1, 1, 2])})

# Hybrids need a layer of each kind.
_add("jamba", attn_layer_period=2, attn_layer_offset=1)
_add("bamba", attn_layer_indices=[1])
_add("granitemoehybrid", layer_types=HYBRID)
_add("lfm2 lfm2_moe", layer_types=["conv", "full_attention"])
_add("recurrent_gemma", block_types=["recurrent", "attention"])
_add(
    "zamba",
    num_hidden_layers=3,
    layers_block_type=["linear_attention", "hybrid", "hybrid"],
    attention_hidden_size=64,
    attention_head_dim=16,
)
_add("falcon_h1", mamba_d_ssm=64)
_add("mamba2", head_dim=16)
_add("xlstm", hidden_size=128, embedding_dim=128)
_add(
    "qwen4_exp_text",
    indexer_n_heads=2,
    indexer_kv_heads=1,
    indexer_head_dim=8,
    indexer_budget=64,
    indexer_compress_ratio=4,
)
_add("glm5_next_text", qk_rope_head_dim=0)

# Multimodal models, whose other towers have only to be built.
_add(
    "glm4v_text glm4v_moe_text glm_ocr_text hunyuan_vl_text paddleocr_vl_text qwen2_vl_text qwen2_5_vl_text",
    is_sectioned=True,
)
_add("qwen2_5_omni_text qwen3_omni_moe_text ernie4_5_vl_moe_text hy_v4_vl_text", is_sectioned=True)
_add("ernie4_5_vl_moe_text", moe_intermediate_size=[16, 16], rope_parameters=_rope(mrope_section=[1, 1, 2]))
_add("qwen2_5_omni_thinker qwen3_omni_moe_thinker", vision_start_token_id=30)
_add("chameleon emu3", vocabulary_map={"<image>": 31, "<|extra_200|>": 30})
_add(
    "chameleon_vqgan emu3_vqgan janus_vqgan apertus1p5_vision_tokenizer",
    base_channels=32,
    channel_multiplier=[1, 1],
    num_res_blocks=1,
)
_add("wavtokenizer_encoder", codebook_dim=32)
_add("molmo2 molmo3", adapter_config={"vision_feature_layer": [1, 0]})
_add(
    "granite4_vision",
    deepstack_layer_map=[],
    spatial_target_layers=[],
    downsample_rate="1/1",
    vision_config={"hidden_size": 64},
)
_add("deepseek_ocr2_text", mlp_layer_types=EXPERTS)
_add("dots3_note_vision_encoder", adapter_in_dim=32, adapter_out_dim=32)
_add("dots3_note_audio_encoder", adapter_input_size=32, adapter_out_dim=32, downsample_hidden_size=8)
_add("step3p5", sliding_window=64)
_add("radio", video_temporal_patch_size=2)
_add("inkling_text", swa_num_attention_heads=4, swa_num_key_value_heads=4, swa_head_dim=8)
_add("inkling_audio", n_mel_bins=4, mel_vocab_size=4)
_add("inkling_vision", patch_size=4, n_layers=2)
_add("inkling_mm_model", vision_config={"num_hidden_layers": 2, "text_hidden_size": 32})
_add("apertus1p5", text_config={"vocab_size": 266752})
