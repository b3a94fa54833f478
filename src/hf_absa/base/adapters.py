"""LoRA on the encoder, saved with the heads as a small checkpoint that is merged into the encoder at load."""

import copy
import shutil
from functools import partial
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import PreTrainedModel

# `transformers` would load a top-level adapter onto the encoder alone, without the heads.
ADAPTER_CONFIG = "adapter/adapter_config.json"
ADAPTER_WEIGHTS = "adapter/adapter_model.safetensors"


def add_lora(model: PreTrainedModel, rank: int, alpha: int | None = None) -> PeftModel:
    """Freeze the encoder and adapt each of its linear layers. The heads remain fully trainable."""
    # A language-model head may share its weights with the embeddings, which merging would then change too.
    vocabulary_head = model.encoder.get_output_embeddings()
    modules = model.encoder.named_modules(prefix="encoder")
    layers = [name for name, module in modules if isinstance(module, nn.Linear) and module is not vocabulary_head]
    heads = [name for name, module in model.named_children() if name != "encoder" and list(module.parameters())]
    config = LoraConfig(r=rank, lora_alpha=alpha or 2 * rank, target_modules=layers, modules_to_save=heads)
    return get_peft_model(model, config)


@torch.no_grad()
def compress_to_lora(model: PreTrainedModel, rank: int, batch: dict[str, torch.Tensor]) -> PeftModel:
    """Restore the pretrained encoder, and add a LoRA adapter that approximates the fine-tuned weights.

    Each linear layer gets a rank-`rank` approximation of its weight update, weighted by the activations on `batch`,
    which is more accurate than a truncated SVD of the update. Updates to other parameters are discarded.
    """
    tuned, pretrained = model.encoder.eval(), model.load_pretrained_encoder(model.config)
    factors = {}

    def factorize_update(name: str, layer: nn.Linear, inputs: tuple[torch.Tensor, ...]) -> None:
        update = layer.weight - pretrained.get_submodule(name).weight
        activations = inputs[0][batch["attention_mask"].bool()] if inputs[0].ndim == 3 else inputs[0]
        directions = torch.svd_lowrank(activations @ update.T, q=min(2 * rank, *update.shape), niter=2)[2][:, :rank]
        factors[name] = directions.T @ update, directions

    layers = [(name, layer) for name, layer in tuned.named_modules() if isinstance(layer, nn.Linear)]
    for name, layer in layers:
        layer.register_forward_pre_hook(partial(factorize_update, name))
    tuned(**batch)
    model.encoder = pretrained
    adapted = add_lora(model, rank)
    for name, (down, up) in factors.items():
        layer = pretrained.get_submodule(name)
        lora_a, lora_b = layer.lora_A["default"].weight[: len(down)], layer.lora_B["default"].weight[:, : len(down)]
        # The rows of A keep their initial norms, so that the usual LoRA learning rates apply.
        scales = down.norm(dim=1).clamp(min=1e-12) / lora_a.norm(dim=1)
        lora_a.copy_(down / scales[:, None])
        lora_b.copy_(up * scales / layer.scaling["default"])
    return adapted


def save_adapter(model: PeftModel, directory: Path) -> None:
    """Write the model's config, and its adapter and heads in half precision."""
    config = copy.deepcopy(model.get_base_model().config)
    config.is_adapter = True
    model.get_base_model().save_config(directory, config)
    model.peft_config["default"].save_pretrained(str((directory / ADAPTER_CONFIG).parent))
    weights = {name: value.detach().to("cpu", torch.float16) for name, value in _get_adapter_state(model).items()}
    save_file(weights, directory / ADAPTER_WEIGHTS, metadata={"format": "pt"})
    shutil.copymode(directory / ADAPTER_CONFIG, directory / ADAPTER_WEIGHTS)  # safetensors creates it with mode 0600.


def merge_adapter(model: PreTrainedModel, config_file: str, weights_file: str) -> PreTrainedModel:
    """Merge the adapter into `model` and load the heads. A missing weight raises, where PEFT would only warn."""
    adapted = get_peft_model(model, LoraConfig.from_pretrained(str(Path(config_file).parent)))
    weights = load_file(weights_file)
    expected = {(name, value.shape) for name, value in _get_adapter_state(adapted).items()}
    actual = {(name, value.shape) for name, value in weights.items()}
    if mismatched := {name for name, _ in expected ^ actual}:
        raise OSError(
            f"{weights_file} does not match its config: {len(mismatched)} weights differ ({min(mismatched)})."
        )
    set_peft_model_state_dict(adapted, weights)
    return adapted.merge_and_unload().requires_grad_(True)


def _get_adapter_state(model: PeftModel) -> dict[str, torch.Tensor]:
    # With the default `save_embedding_layers`, PEFT queries the Hub to compare vocabulary sizes.
    return get_peft_model_state_dict(model, save_embedding_layers=False)
