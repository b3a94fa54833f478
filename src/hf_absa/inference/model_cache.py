"""A cache from a checkpoint's files to its exported graphs, config and tokenizer, which load without PyTorch."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from hf_absa.backends.onnx.encoder import SequenceEncoder
from hf_absa.backends.onnx.graph_cache import find_file, hash_source_code, make_file_name, write_file
from hf_absa.backends.onnx.model import OnnxModel
from hf_absa.files import hash_json
from hf_absa.text.tokenization import StandaloneTokenizer

_CHECKPOINT_SUFFIXES = (".bin", ".json", ".model", ".safetensors", ".txt")
#: A larger file is identified by its size, its modification time and samples of its content.
_MAX_HASHED_BYTES = 20_000_000
_SAMPLE_COUNT, _SAMPLE_BYTES = 64, 1024


class ExportedModel(NamedTuple):
    """`fingerprint` identifies the weights, the config and the vocabulary, and is equal on every machine."""

    model: OnnxModel
    tokenizer: StandaloneTokenizer
    fingerprint: str


def get_manifest_name(source: str) -> str | None:
    """Return the cache file name for a directory or a Hub id, or `None` if its files cannot be identified."""
    try:
        directory = Path(source) if Path(source).is_dir() else _download_config(source).parent
        config = json.loads((directory / "config.json").read_bytes())
        # The Hub cache stores each file in a directory named after its commit.
        key = [_describe_directory(directory) if directory == Path(source) else [source, directory.name]]
        if (config.get("is_adapter") or config.get("uses_encoder_tokenizer")) and not config.get("encoder_revision"):
            if not config.get("encoder_name") or not Path(config["encoder_name"]).is_dir():
                return None
            key.append(_describe_directory(Path(config["encoder_name"])))
    except (OSError, ValueError, AttributeError):  # Loading the model then raises an error that names the cause.
        return None
    return make_file_name([hash_source_code("base", "inference", "layers", "models", "pipelines"), key], ".manifest")


def load_exported_model(manifest_name: str) -> ExportedModel | None:
    """Return the cached model, or `None` if any of its files is missing or corrupt."""
    if not (path := find_file(manifest_name)):
        return None
    manifest = json.loads(path.read_bytes())
    paths = {name: file for name, file_name in manifest["files"].items() if (file := find_file(file_name))}
    if len(paths) < len(manifest["files"]):
        return None
    tokenizer = StandaloneTokenizer(Tokenizer.from_file(str(paths.pop("tokenizer"))), manifest["unk_token_id"])
    encoder = SequenceEncoder(paths.pop("encoder"))
    model = OnnxModel(SimpleNamespace(**manifest["config"]), encoder, paths)
    return ExportedModel(model, tokenizer, manifest["fingerprint"])


def save_exported_model(manifest_name: str | None, model: OnnxModel, tokenizer: Any) -> ExportedModel:
    """Record a model that has a `transformers` config and tokenizer, if the cache is writable, and return it."""
    vocabulary = tokenizer.backend_tokenizer.to_str().encode()
    files = {name: path.name for name, path in {"encoder": model.encoder.path, **model.head_paths}.items()}
    files["tokenizer"] = make_file_name(hashlib.sha256(vocabulary).hexdigest(), ".tokenizer")
    config = {name: getattr(model.config, name) for name in model.config.get_own_fields() - {"encoder_config"}}
    config["model_type"] = model.config.model_type
    manifest = {"files": files, "config": config, "unk_token_id": tokenizer.unk_token_id}
    fingerprint = manifest["fingerprint"] = hash_json(manifest, sort_keys=True)
    if manifest_name:
        with suppress(OSError):
            write_file(files["tokenizer"], vocabulary)
            write_file(manifest_name, json.dumps(manifest).encode())
    model = OnnxModel(SimpleNamespace(**config), model.encoder, model.head_paths)
    return ExportedModel(model, StandaloneTokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token_id), fingerprint)


def _download_config(repo_id: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repo_id, "config.json"))


def _describe_directory(directory: Path) -> dict[str, Any]:
    files = (file for file in (*directory.glob("*"), *directory.glob("adapter/*")) if file.is_file())
    checkpoint_files = (file for file in files if file.suffix in _CHECKPOINT_SUFFIXES)
    return {file.relative_to(directory).as_posix(): _describe_file(file) for file in checkpoint_files}


def _describe_file(path: Path) -> list[Any]:
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size <= _MAX_HASHED_BYTES:
            return [hashlib.file_digest(file, "sha256").hexdigest()]
        digest = hashlib.sha256()
        for offset in range(0, status.st_size, status.st_size // _SAMPLE_COUNT):
            file.seek(offset)
            digest.update(file.read(_SAMPLE_BYTES))
    return [status.st_size, status.st_mtime_ns, digest.hexdigest()]
