"""Makes tiny checkpoints with seeded random weights, laid out as transformers saves them.

The tensors' names are written out here, and not taken from the package, so that an error in either shows.
"""

import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from nlpcli.text.subword_formats import build_bpe_definition, build_wordpiece_definition, get_byte_alphabet

WIDTH, INNER, HEADS, LAYERS, POSITIONS, VOCABULARY = 12, 20, 3, 2, 40, 300
SENTENCE = "The cat sat, then cats!"

_BERT_SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": HEADS,
    "num_hidden_layers": LAYERS,
    "max_position_embeddings": POSITIONS,
}
_GPT2 = {"model_type": "gpt2", "n_embd": WIDTH, "n_inner": INNER, "n_head": HEADS, "n_layer": LAYERS}
CONFIGS = {
    "bert": {"model_type": "bert", **_BERT_SIZES},
    "bert-decoder": {"model_type": "bert", **_BERT_SIZES, "is_decoder": True, "hidden_act": "relu"},
    "roberta": {"model_type": "roberta", **_BERT_SIZES, "layer_norm_eps": 1e-2, "pad_token_id": 1},
    "mpnet": {"model_type": "mpnet", **_BERT_SIZES},
    "distilbert": {
        "model_type": "distilbert",
        "dim": WIDTH,
        "hidden_dim": INNER,
        "n_heads": HEADS,
        "n_layers": LAYERS,
        "max_position_embeddings": POSITIONS,
    },
    "gpt2": {**_GPT2, "n_positions": POSITIONS},
    "gpt2-scaled": {**_GPT2, "n_positions": POSITIONS, "scale_attn_by_inverse_layer_idx": True},
}
_BLOCKS = {
    "bert": "encoder.layer attention.self.query attention.self.key attention.self.value "
    "attention.output.dense intermediate.dense output.dense attention.output.LayerNorm output.LayerNorm",
    "mpnet": "encoder.layer attention.attn.q attention.attn.k attention.attn.v "
    "attention.attn.o intermediate.dense output.dense attention.LayerNorm output.LayerNorm",
    "distilbert": "transformer.layer attention.q_lin attention.k_lin attention.v_lin "
    "attention.out_lin ffn.lin1 ffn.lin2 sa_layer_norm output_layer_norm",
}


def _get_gpt2_shapes():
    tables = {"wte": (VOCABULARY, WIDTH), "wpe": (POSITIONS, WIDTH)}
    layers = {"ln_f": (WIDTH,)}
    for layer in range(LAYERS):
        layers |= {
            f"h.{layer}.attn.c_attn": (WIDTH, 3 * WIDTH),
            f"h.{layer}.attn.c_proj": (WIDTH, WIDTH),
            f"h.{layer}.mlp.c_fc": (WIDTH, INNER),
            f"h.{layer}.mlp.c_proj": (INNER, WIDTH),
            f"h.{layer}.ln_1": (WIDTH,),
            f"h.{layer}.ln_2": (WIDTH,),
        }
    return tables, layers


def _get_encoder_shapes(model_type):
    tables = {
        "embeddings.word_embeddings": (VOCABULARY, WIDTH),
        "embeddings.position_embeddings": (POSITIONS, WIDTH),
    }
    if model_type in ("bert", "roberta"):
        tables["embeddings.token_type_embeddings"] = (2, WIDTH)
    if model_type == "mpnet":
        tables["encoder.relative_attention_bias"] = (32, HEADS)
    block, *parts = _BLOCKS.get(model_type, _BLOCKS["bert"]).split()
    shapes = [(WIDTH, WIDTH)] * 4 + [(INNER, WIDTH), (WIDTH, INNER), (WIDTH,), (WIDTH,)]
    layers = {"embeddings.LayerNorm": (WIDTH,)}
    for layer in range(LAYERS):
        layers |= {f"{block}.{layer}.{part}": shape for part, shape in zip(parts, shapes, strict=True)}
    return tables, layers


def create_tensors(model_type):
    random = np.random.RandomState(7)  # Unlike a Generator's, its numbers never change with numpy.
    tables, layers = _get_gpt2_shapes() if model_type == "gpt2" else _get_encoder_shapes(model_type)
    generated = {f"{name}.weight": random.normal(0, 1, shape) for name, shape in tables.items()}
    for name, shape in layers.items():
        generated[f"{name}.weight"] = random.normal(len(shape) == 1, 0.35, shape)
        generated[f"{name}.bias"] = random.normal(0, 0.2, shape[-1 if model_type == "gpt2" else 0])
    return {name: tensor.astype(np.float32) for name, tensor in generated.items()}


def _create_tokenizer(model_type):
    if model_type not in ("gpt2", "roberta"):
        tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "sat", *".,!'上海"]
        tokens += [marker_path + letter for marker_path in ("", "##") for letter in string.ascii_lowercase]
        return build_wordpiece_definition(tokens, lower=True, strip_accents=None)
    merges = ["a t", "Ġ c", "Ġc at", "h e", "T he"]
    specials = ["<s>", "<pad>", "</s>", "<unk>"] if model_type == "roberta" else []
    tokens = [*specials, *get_byte_alphabet(), *(merge.replace(" ", "") for merge in merges)]
    return build_bpe_definition({token: index for index, token in enumerate(tokens)}, merges, lower=False)


def write_checkpoint(parent, kind="bert", weights=None, **settings):
    config = CONFIGS[kind] | {"vocab_size": VOCABULARY}
    directory = Path(parent, kind)
    directory.mkdir(exist_ok=True)
    save_file(
        weights or create_tensors(config["model_type"]), directory / "model.safetensors", {"format": "pt"}
    )
    (directory / "tokenizer.json").write_text(_create_tokenizer(config["model_type"]), encoding="utf-8")
    (directory / "config.json").write_text(json.dumps(config | settings))
    return str(directory)


def write_json(directory, name, value):
    path = Path(directory, name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))
