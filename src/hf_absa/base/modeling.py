"""The model base class: an `AutoModel` encoder under a method's heads, with strict loading."""

import copy
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from huggingface_hub import CommitInfo
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import cached_file

from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.encoders import explain_cache_miss, get_pooler_options, load_encoder, load_tokenizer
from hf_absa.base.processing import BaseProcessor, Feature, batch_by_length
from hf_absa.base.weights import reject_missing_weights
from hf_absa.errors import InvalidValueError
from hf_absa.hub.cards import write_card
from hf_absa.hub.upload import upload_repository
from hf_absa.layers.lengths import encode_in_groups

_HALF_PRECISION_DEVICES = ("cuda",)
_SHIM_MODULE = "modeling_hf_absa"
SHIM_FILE = f"{_SHIM_MODULE}.py"
_DOWNLOAD_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "token")
_PLACEMENT_OPTIONS = ("device_map", "dtype", "max_memory", "offload_buffers", "offload_folder")
_PUSH_OPTIONS = ("repo_id", "private", "token", "commit_message", "create_pr")


class AbsaModel(PreTrainedModel):
    """Base class of the methods' models. A subclass adds its heads, then calls `post_init()`.

    `encoder` is the pretrained module. With another `encoder_class`, it may be a full sequence-to-sequence model.
    """

    config: AbsaConfig
    config_class = AbsaConfig
    processor_class: ClassVar[type[BaseProcessor]]
    #: The Auto class that builds and loads `encoder`.
    encoder_class: ClassVar[Any] = AutoModel
    #: Whether `encoder` maps ids to states in one pass, as the ONNX backend requires.
    supports_onnx: ClassVar[bool] = True
    #: Whether `encoder` can predict in float16 on a GPU.
    supports_float16: ClassVar[bool] = True
    needs_tokenizer: ClassVar[bool] = True
    #: `None` featurises all texts of a chunk before the first batch, which minimises padding.
    texts_per_block: ClassVar[int | None] = None
    #: The tokenizer that `push_to_hub` uploads. A pipeline sets it.
    tokenizer: PreTrainedTokenizerBase | None = None
    # The encoder validates the attention implementation itself.
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True

    def __init__(self, config: AbsaConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config)
        if encoder is None:
            encoder = self.encoder_class.from_config(config.encoder_config, **get_pooler_options(config.encoder_config))
        self.encoder = encoder

    def encode(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return token states `[batch, tokens, width]` in the heads' dtype, which may differ from the encoder's."""
        states = self.compute_token_states(input_ids, attention_mask)
        heads = (child for name, child in self.named_children() if name != "encoder")
        return states.to(next(weight.dtype for head in heads for weight in head.parameters()))

    def compute_token_states(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the token encoder's states. CPU inference groups the rows by length to reduce padding."""
        encoder = self.get_token_encoder()

        def run_encoder(ids: Tensor, mask: Tensor) -> Tensor:
            return encoder(input_ids=ids, attention_mask=mask).last_hidden_state

        # `OnnxEncoder` groups the rows itself.
        if self.training or input_ids.device.type != "cpu" or not isinstance(self.encoder, PreTrainedModel):
            return run_encoder(input_ids, attention_mask)
        return encode_in_groups(run_encoder, input_ids, attention_mask)

    def get_token_encoder(self) -> nn.Module:
        """Return the module that maps token ids to states. The ONNX backend exports it to replace `encoder`."""
        return self.encoder

    def get_exportable_heads(self) -> dict[str, tuple[nn.Module, list[dict[str, Tensor]]]]:
        """Return the arguments of `export_head` for each of an `OnnxModel`'s heads.

        With none, the heads run on PyTorch. A method that overrides this needs a package in `inference.methods`.
        """
        return {}

    def use_half_precision(self) -> AbstractContextManager[Any]:
        """Return float16 autocast if it is supported. It must not enclose `featurize`, which runs other models."""
        is_supported = self.device.type in _HALF_PRECISION_DEVICES and self.supports_float16
        return torch.autocast(self.device.type, torch.float16) if is_supported else nullcontext()

    def map_batches[Result](
        self,
        predict: Callable[[list[Feature]], Sequence[Result]],
        blocks: Iterable[Iterable[Feature]],
        max_rows: int | None,
    ) -> Iterator[tuple[Feature, Result]]:
        """Yield each feature of `blocks` with its result, from batches of similar length and at most `max_rows`."""
        for batch in batch_by_length(chain.from_iterable(blocks), self.device.type, max_rows):
            with self.use_half_precision():
                results = predict(batch)
            yield from zip(batch, results, strict=True)

    @classmethod
    def from_encoder(cls, name: str | os.PathLike[str], revision: str | None = None, **settings: Any) -> Self:
        """Create a model with untrained heads on the pretrained encoder `name`. `settings` are config fields."""
        cls.config_class.validate_field_names(settings)
        name = os.fspath(name)
        if Path(name).is_dir():
            name = str(Path(name).resolve())
        else:
            # The Hub cache stores each file in a directory named after its commit.
            with explain_cache_miss(f"The encoder {name}"):
                revision = Path(str(cached_file(name, "config.json", revision=revision))).parent.name
        encoder = load_encoder(cls.encoder_class, name, revision)
        config = cls.config_class(
            encoder_config=copy.deepcopy(encoder.config), encoder_name=name, encoder_revision=revision, **settings
        )
        return cls(config, encoder=encoder)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a full checkpoint or an adapter. Missing, mismatched or corrupt weights raise an `OSError`."""
        source = os.fspath(pretrained_model_name_or_path)
        location = _select_options(kwargs, (*_DOWNLOAD_OPTIONS, "revision", "subfolder"))
        config = kwargs.get("config")
        if not isinstance(config, PreTrainedConfig):
            overrides = _select_options(kwargs, cls.config_class.__dataclass_fields__.keys() - {"dtype"})
            config = cls.config_class.from_pretrained(config or source, **location, **overrides)
        returns_loading_info = kwargs.pop("output_loading_info", False)
        try:
            if config.is_adapter:
                model, loading_info = cls._load_adapter_checkpoint(source, config, location), {}
                if kwargs.get("device_map") is not None:
                    # `PreTrainedModel` applies the device map to the merged weights.
                    options = _select_options(kwargs, _PLACEMENT_OPTIONS)
                    model = cls.from_state_dict(model.config, model.state_dict(), **options)
                elif (dtype := kwargs.get("dtype")) not in (None, "auto"):
                    model.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
            else:
                kwargs["use_safetensors"] = True
                model, loading_info = super().from_pretrained(source, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise OSError(f"The weights of {source} are corrupt ({error}). Download or save them again.") from error
        reject_missing_weights(loading_info, source)
        # An offloaded weight is on the meta device, and has no values to check.
        weights = ((name, weight) for name, weight in model.named_parameters() if not weight.is_meta)
        if non_finite := [name for name, weight in weights if not weight.float().sum().isfinite()]:
            raise OSError(f"The weights of {source} are corrupt: {non_finite[0]} contains NaN or infinity.")
        model.name_or_path = source
        return (model, loading_info) if returns_loading_info else model

    @classmethod
    def from_state_dict(cls, config: AbsaConfig, state_dict: dict[str, Tensor], **options: Any) -> Self:
        """Create a model with the given weights. `options` are those of `PreTrainedModel.from_pretrained`."""
        dtype = next((weight.dtype for weight in state_dict.values() if weight.is_floating_point()), torch.float32)
        return super().from_pretrained(None, config=config, state_dict=state_dict, **{"dtype": dtype} | options)

    @classmethod
    def _load_adapter_checkpoint(cls, source: str, config: AbsaConfig, location: dict[str, Any]) -> Self:
        from hf_absa.base import adapters  # PEFT takes a second to import, and full checkpoints do not need it.

        files = [cached_file(source, name, **location) for name in (adapters.ADAPTER_CONFIG, adapters.ADAPTER_WEIGHTS)]
        config = copy.deepcopy(config)
        config.is_adapter = False
        model = cls(config, encoder=cls.load_pretrained_encoder(config, **_select_options(location, _DOWNLOAD_OPTIONS)))
        return adapters.merge_adapter(model, *files).eval()

    @classmethod
    def load_pretrained_encoder(cls, config: AbsaConfig, **download_options: Any) -> PreTrainedModel:
        if not config.encoder_name:
            raise InvalidValueError("The pretrained encoder is unknown, because the config has no `encoder_name`.")
        return load_encoder(cls.encoder_class, config.encoder_name, config.encoder_revision, **download_options)

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], *args: Any, push_to_hub: bool = False, **kwargs: Any
    ) -> None:
        """Write the weights and the config. With `push_to_hub`, also upload the model as that method does."""
        directory = Path(save_directory)
        push_options = {key: kwargs.pop(key) for key in _PUSH_OPTIONS if key in kwargs}
        super().save_pretrained(save_directory, *args, **kwargs)
        if kwargs.get("is_main_process", True):
            self.save_config(directory, copy.deepcopy(self.config))
            # safetensors creates files with mode 0600, which a service running as another user cannot read.
            for file in directory.glob("model*.safetensors"):
                shutil.copymode(directory / "config.json", file)
            if push_to_hub:
                self.push_to_hub(push_options.pop("repo_id", directory.name), **push_options)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        tokenizer: PreTrainedTokenizerBase | None = None,
        max_shard_size: int | str = "50GB",
        tags: str | list[str] | None = None,
        **options: Any,
    ) -> CommitInfo:
        """Upload the weights, the tokenizer and a model card in one commit. A new repository is private by default.

        Args:
            repo_id: The repository, as `org/name`.
            tokenizer: By default that of the model's pipeline, or else the one saved with its checkpoint or encoder.
            max_shard_size: The maximum size of a weight file.
            tags: Added to the card's metadata.
            options: Passed to `hf_absa.hub.upload.upload_repository`, such as `private` and `commit_message`.

        Raises:
            ValueError: If the checkpoint contains data that may not be redistributed.
            OSError: If no tokenizer can be loaded, or the upload fails.
        """
        self.config.validate_publishable()
        if tokenizer is None:
            tokenizer = load_tokenizer(self.name_or_path, self.config) if self.tokenizer is None else self.tokenizer

        def save_files(directory: Path, repo_id: str) -> None:
            self.save_pretrained(directory, max_shard_size=max_shard_size)
            tokenizer.save_pretrained(directory)
            write_card(directory, repo_id, [tags] if isinstance(tags, str) else tags or ())

        return upload_repository(save_files, repo_id, **options)

    def save_config(self, directory: Path, config: AbsaConfig) -> None:
        """Write `config`, and the module through which `trust_remote_code=True` finds the installed package."""
        names = type(config).__name__, type(self).__name__
        config.architectures = [names[1]]
        config.auto_map = {"AutoConfig": f"{_SHIM_MODULE}.{names[0]}", "AutoModel": f"{_SHIM_MODULE}.{names[1]}"}
        config.encoder_config._name_or_path = ""
        if not config.is_adapter and config.encoder_revision is None:
            config.encoder_name = None  # A local path, which a full checkpoint neither needs nor should publish.
        config.save_pretrained(directory)
        imports = [f"from {type(item).__module__} import {type(item).__name__}\n" for item in (config, self)]
        (directory / SHIM_FILE).write_text("".join(imports), encoding="utf-8")

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: see `AbsaConfig.register_for_auto_class`."""


def _select_options(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}
