"""Sentence-transformers models of the BERT and MPNet families, on ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from detectors.arrays import Floats
from detectors.embedding._encoders.hub import read_json
from detectors.embedding._encoders.onnx_graph import Graph, Layer, map_on_cores

# A layer's query, key, value, attention output and the normalisation after it.
_ATTENTION = {
    "bert": ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"),
    "mpnet": ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"),
}
_CHARACTERS_PER_TOKEN = 50
"""More than any real text has. Cutting there spares tokenizing megabytes that are then dropped."""


def _module_kinds(folder: Path) -> list[str]:
    return [module["type"].rpartition(".")[2] for module in read_json(folder, "modules.json")]


def _pooling(folder: Path) -> str:
    config = read_json(folder, "1_Pooling/config.json")
    modes = [key.split("_")[2] for key, on in config.items() if "mode_" in key and on]
    is_plain = len(modes) == 1 and not config.get("pooling_mode_mean_sqrt_len_tokens")
    return str(config.get("pooling_mode", modes[0] if is_plain else ""))


def is_supported(folder: Path) -> bool:
    config = read_json(folder, "config.json")
    return (
        config.get("model_type") in _ATTENTION
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and "bfloat16" not in (config.get("dtype"), config.get("torch_dtype"))
        and "auto_map" not in config
        and _module_kinds(folder)[:2] == ["Transformer", "Pooling"]
        and _module_kinds(folder)[2:] in ([], ["Normalize"])
        and _pooling(folder) in ("mean", "cls")
        and not read_json(folder, "config_sentence_transformers.json").get("default_prompt_name")
        and all((folder / name).is_file() for name in ("model.safetensors", "tokenizer.json"))
    )


class OnnxTextModel:
    """Runs each text alone: nothing is padded, and no neighbour sets its integer scale."""

    def __init__(self, folder: Path, quantize: bool) -> None:
        config = read_json(folder, "config.json")
        family = config["model_type"]
        weights = {
            name.removeprefix(f"{family}."): array.astype(np.float32, copy=False)
            for name, array in load_file(folder / "model.safetensors").items()
        }
        self._words = weights["embeddings.word_embeddings.weight"]
        positions = weights["embeddings.position_embeddings.weight"]
        if family == "bert":
            self._positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        else:
            self._positions = positions[2:]  # MPNet counts from just past its padding token.
        sentence_config = read_json(folder, "sentence_bert_config.json")
        self._max_tokens = min(
            len(self._positions),
            sentence_config.get("max_seq_length")
            or int(read_json(folder, "tokenizer_config.json").get("model_max_length", 512)),
        )
        self._lower_case = sentence_config.get("do_lower_case", False)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._max_tokens)
        self._pooled = slice(None) if _pooling(folder) == "mean" else slice(1)
        self._normalises = "Normalize" in _module_kinds(folder)
        self._bias = _distance_bias(weights, self._max_tokens) if family == "mpnet" else None
        self._session = _build(config, weights, quantize)
        self.precision = "int8" if quantize else "float32"

    def encode(self, texts: list[str], batch_size: int) -> Floats:
        vectors = np.array(map_on_cores(self._encode_one, texts), np.float32)
        return vectors.reshape(len(texts), self._words.shape[1])

    def _encode_one(self, text: str) -> Floats:
        text = text.strip()[: self._max_tokens * _CHARACTERS_PER_TOKEN]
        ids = self._tokenizer.encode(text.lower() if self._lower_case else text).ids
        inputs = {"tokens": (self._words[ids] + self._positions[: len(ids)])[None]}
        if self._bias is not None:
            inputs["bias"] = np.ascontiguousarray(self._bias[None, :, : len(ids), : len(ids)])
        vector = self._session.run(None, inputs)[0][0, self._pooled].mean(axis=0)
        return vector / max(np.linalg.norm(vector), 1e-12) if self._normalises else vector


def _distance_bias(weights: dict[str, Floats], length: int) -> Floats:
    """MPNet's attention bias by head: 8 exact distances each way, then 8 wider ones up to 128."""
    offset = np.arange(length) - np.arange(length)[:, None]
    distance = np.abs(offset)
    wide = 8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int)
    bucket = np.where(distance < 8, distance, np.minimum(wide, 15)) + 16 * (offset > 0)
    return weights["encoder.relative_attention_bias.weight"].T[:, bucket]


def _build(config: dict[str, Any], weights: dict[str, Floats], quantize: bool) -> Any:
    def layer(name: str) -> Layer:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    family, heads = config["model_type"], config["num_attention_heads"]
    epsilon = config["layer_norm_eps"]
    inputs: dict[str, list[int | str]] = {"tokens": [1, "length", config["hidden_size"]]}
    bias = "bias" if family == "mpnet" else ""
    if bias:
        inputs[bias] = [1, heads, "length", "length"]
    graph = Graph(quantize)
    state = graph.normalise("tokens", layer("embeddings.LayerNorm"), epsilon)
    for number in range(config["num_hidden_layers"]):
        block = f"encoder.layer.{number}"
        *projections, out, norm = (layer(f"{block}.attention.{n}") for n in _ATTENTION[family])
        query, key, value = (graph.linear(state, each) for each in projections)
        attended = graph.linear(graph.attend(query, key, value, heads, bias), out)
        state = graph.normalise(graph.add("Add", attended, state), norm, epsilon)
        widen, narrow = layer(f"{block}.intermediate.dense"), layer(f"{block}.output.dense")
        narrowed = graph.feed_forward(state, widen, narrow)
        norm = layer(f"{block}.output.LayerNorm")
        state = graph.normalise(graph.add("Add", narrowed, state), norm, epsilon)
    return graph.session(inputs, state)
