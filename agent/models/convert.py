"""Converts SmolLM-family safetensors to a quantised GGUF file, without torch."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 - teaches numpy bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from agent.core.errors import ModelError, UsageError

_WEIGHTS = gguf.GGMLQuantizationType.Q4_0
_EMBEDDINGS = gguf.GGMLQuantizationType.Q8_0
# By the config's model type and the tokenizer's steps: llama.cpp's architecture and pre-tokenizer.
_FAMILIES = {
    ("llama", "Digits", "ByteLevel"): (gguf.MODEL_ARCH.LLAMA, "smollm"),
    ("smollm3", "Split", "ByteLevel"): (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


@dataclass(frozen=True)
class Description:
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str


def read_description(folder: Path) -> Description:
    """Any other family is refused: it would load and talk nonsense."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"{folder} is not a model folder ({error}); use a GGUF file") from error
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    family = _FAMILIES.get((config.get("model_type"), *(step["type"] for step in steps)))
    if not family or config.get("rope_scaling"):
        raise UsageError("only SmolLM-family safetensors can be converted; use a GGUF file")
    return Description(config, tokenizer, *family)


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    model = read_description(folder)
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[model.architecture])
    try:
        _describe(writer, model.config)
        _add_vocabulary(writer, folder, model)
        _add_tensors(writer, folder, model, progress)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(
            f"cannot convert {folder} ({error!r}); download it again, or use a GGUF file"
        ) from error
    finally:
        writer.close()


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, model: Description) -> None:
    added, numbers = model.tokenizer["added_tokens"], range(model.config["vocab_size"])
    texts = {number: text for text, number in model.tokenizer["model"]["vocab"].items()}
    texts |= {token["id"]: token["content"] for token in added}
    kinds = {
        token["id"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_token_list([texts.get(number, f"[PAD{number}]") for number in numbers])
    writer.add_token_types([kinds.get(number, gguf.TokenType.NORMAL) for number in numbers])
    vocabulary = gguf.SpecialVocab(folder, load_merges=True)
    vocabulary.add_special_token["bos"] = False
    vocabulary.add_to_gguf(writer, quiet=True)


def _add_tensors(
    writer: gguf.GGUFWriter,
    folder: Path,
    model: Description,
    progress: Callable[[int, int], None],
) -> None:
    config = model.config
    names = gguf.get_tensor_name_map(model.architecture, config["num_hidden_layers"])
    shards = sorted(folder.glob("*.safetensors"))
    done, total = 0, sum(shard.stat().st_size for shard in shards)
    for shard in shards:
        with safe_open(shard, framework="numpy") as tensors:
            for source_name in tensors.keys():  # noqa: SIM118 - not a dict
                name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
                if name is None:
                    raise KeyError(source_name)
                stored = tensors.get_tensor(source_name)
                _add_tensor(writer, name, stored.astype(np.float32), config)
                done += stored.nbytes
                progress(done, total)
    progress(total, total)


def _add_tensor(
    writer: gguf.GGUFWriter, name: str, values: NDArray[np.float32], config: dict[str, Any]
) -> None:
    if ".attn_q." in name:
        values = _to_rotary_layout(values, config["num_attention_heads"])
    elif ".attn_k." in name:
        values = _to_rotary_layout(values, config["num_key_value_heads"])
    if values.ndim == 1:
        writer.add_tensor(name, values)
        return
    kind = _WEIGHTS if name.startswith("blk.") else _EMBEDDINGS
    writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)


def _to_rotary_layout(rows: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head; llama.cpp rotates neighbouring pairs."""
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)
