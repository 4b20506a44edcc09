"""Finds a model's files, and touches the network only for one that is not on disk."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ORGANISATION = "sentence-transformers"
"""Where an id without one is looked for first."""
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ("*.safetensors", "*pytorch_model*.bin")
_OTHER_FORMATS = ["onnx/*", "openvino/*"]
_SHAPING = ("config.json", "*/config.json", "modules.json", "sentence_bert_config.json")
_PREPARERS = ("tokenizer.json", "vocab.*", "*.model", "preprocessor_config.json")


def model_folder(name: str) -> Path:
    """A local folder as it is, or that of a Hugging Face id."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if name.startswith((".", "~", os.sep)) or name.count("/") > 1:
        raise ValueError(f"cannot load the model {name!r}: there is no such folder")
    ids = [name] if "/" in name else [f"{ORGANISATION}/{name}", name]
    for candidate in ids:
        if folder := _cached(candidate):
            return folder
    failures = []
    for candidate in ids:
        try:
            return _download(candidate)
        except Exception as error:  # The hub's client raises its own errors, and its transport's.
            failures.append(error)
    raise ValueError(
        f"cannot load the model {name!r}: it is not a folder, not in the Hugging Face cache, and "
        f"could not be downloaded ({first_line(failures[0])}). Check the name, or run "
        f"`hf download {ids[0]} --local-dir DIR` where there is a network and name DIR instead"
    ) from failures[0]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns whatever a damaged or foreign model makes its loader raise into one clear error."""
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"cannot load the model {name!r}: {first_line(error)}. Check that it is a whole "
            "sentence-transformers or Transformers model; if its files are damaged, delete them "
            "and download it again"
        ) from error


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def _cached(model_id: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(model_id, "config.json")
    except ValueError:
        return None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # Transformers alone caches such a model without the files that say how to pool.
    if model_id.startswith(f"{ORGANISATION}/") and not (folder / "modules.json").is_file():
        return None
    return folder if _is_whole(folder) else None


def _is_whole(folder: Path) -> bool:
    return all(
        any(any(folder.glob(pattern)) for pattern in patterns)
        for patterns in (_WEIGHTS, _PREPARERS)
    )


def _download(model_id: str) -> Path:
    from huggingface_hub import snapshot_download

    # Weights come last, so that a folder with weights has all the rest.
    for patterns in (_SMALL_FILES, *([each] for each in _WEIGHTS)):
        folder = Path(
            snapshot_download(model_id, allow_patterns=patterns, ignore_patterns=_OTHER_FORMATS)
        )
        if patterns is not _SMALL_FILES and _is_whole(folder):
            return folder
    raise ValueError("it has no PyTorch or safetensors weights")


def read_json(folder: Path, name: str) -> Any:
    """An empty mapping if the file is absent."""
    path = folder / name
    return json.loads(path.read_bytes()) if path.is_file() else {}


def digest(folder: Path) -> str:
    """Of the files that shape a model's output, wherever the folder lies."""
    whole = hashlib.sha256()
    patterns = (*_SHAPING, *_PREPARERS, *_WEIGHTS)
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
