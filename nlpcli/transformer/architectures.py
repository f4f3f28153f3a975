"""The configuration keys, tensor names and structural differences of each supported architecture."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Architecture:
    """Maps one family's config.json and tensor names onto the common transformer implementation."""

    prefix: str
    """The prefix of all tensor names in a checkpoint that has a task head."""
    block_prefix: str
    tensor_names: dict[str, str]
    """The tensors of a block. GPT-2 stores query, key and value in one tensor, `fused`."""
    word_embeddings: str = "embeddings.word_embeddings"
    position_embeddings: str = "embeddings.position_embeddings"
    type_embeddings: str | None = None
    first_norm: str | None = "embeddings.LayerNorm"
    last_norm: str | None = None
    relative_bias: str | None = None
    config_keys: dict[str, str] = field(default_factory=dict)
    """Maps BERT's config.json keys to this architecture's."""
    defaults: dict[str, object] = field(default_factory=dict)
    overrides: dict[str, object] = field(default_factory=dict)
    """Settings that take precedence over config.json."""
    positions_follow_padding: bool = False
    """Whether position ids start at the padding token's id plus one, as in RoBERTa."""
    is_input_major: bool = False
    """Whether a weight is stored as (inputs, outputs)."""
    is_pre_norm: bool = False


BERT = Architecture(
    prefix="bert.",
    block_prefix="encoder.layer.{}.",
    tensor_names={
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "output_projection": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "up_projection": "intermediate.dense",
        "down_projection": "output.dense",
        "feed_forward_norm": "output.LayerNorm",
    },
    type_embeddings="embeddings.token_type_embeddings",
)

ROBERTA = replace(BERT, prefix="roberta.", positions_follow_padding=True)

MPNET = replace(
    ROBERTA,
    prefix="mpnet.",
    tensor_names=BERT.tensor_names
    | {
        "query": "attention.attn.q",
        "key": "attention.attn.k",
        "value": "attention.attn.v",
        "output_projection": "attention.attn.o",
        "attention_norm": "attention.LayerNorm",
    },
    type_embeddings=None,
    overrides={"is_decoder": False, "pad_token_id": 1},
    relative_bias="encoder.relative_attention_bias",
)

DISTILBERT = Architecture(
    prefix="distilbert.",
    block_prefix="transformer.layer.{}.",
    tensor_names={
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "output_projection": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "up_projection": "ffn.lin1",
        "down_projection": "ffn.lin2",
        "feed_forward_norm": "output_layer_norm",
    },
    config_keys={
        "hidden_size": "dim",
        "num_hidden_layers": "n_layers",
        "num_attention_heads": "n_heads",
        "hidden_act": "activation",
    },
    defaults={"num_hidden_layers": 6},
    overrides={"is_decoder": False, "layer_norm_eps": 1e-12},
)

GPT2 = Architecture(
    prefix="transformer.",
    block_prefix="h.{}.",
    tensor_names={
        "fused": "attn.c_attn",
        "output_projection": "attn.c_proj",
        "attention_norm": "ln_1",
        "up_projection": "mlp.c_fc",
        "down_projection": "mlp.c_proj",
        "feed_forward_norm": "ln_2",
    },
    word_embeddings="wte",
    position_embeddings="wpe",
    first_norm=None,
    last_norm="ln_f",
    config_keys={
        "hidden_size": "n_embd",
        "num_hidden_layers": "n_layer",
        "num_attention_heads": "n_head",
        "hidden_act": "activation_function",
        "layer_norm_eps": "layer_norm_epsilon",
    },
    defaults={"hidden_act": "gelu_new", "layer_norm_eps": 1e-5},
    overrides={"is_decoder": True},
    is_input_major=True,
    is_pre_norm=True,
)

# Keyed by model_type in config.json.
ARCHITECTURES = {
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "xlm-roberta": ROBERTA,
    "camembert": ROBERTA,
    "mpnet": MPNET,
    "gpt2": GPT2,
}
