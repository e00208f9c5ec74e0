"""Load a model's weights, and lay them out for the CPU."""

from pathlib import Path
from typing import Any

import torch
import transformers

from evalkeel.base.errors import InputError
from evalkeel.runners.local.hf.vision import can_see


def load_weights(folder: Path, config: Any, device: str, dtype: str) -> Any:
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    if can_see(config):
        kind = "AutoModelForImageTextToText"
    bars_were_on = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        model, report = getattr(transformers, kind).from_pretrained(
            folder, dtype=getattr(torch, dtype), trust_remote_code=False, output_loading_info=True
        )
    finally:
        if bars_were_on:  # a later download should show its progress
            transformers.logging.enable_progress_bar()
    if missing := sorted(report["missing_keys"]):
        # transformers would go on with random numbers in their place.
        raise InputError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return model.to(device)


def prepack_linear_layers(model: Any) -> None:
    """Reorder each weight matrix once for oneDNN. A plain layer repeats that at every call."""
    on_x86 = model.device.type == "cpu" and "AVX" in torch.backends.cpu.get_cpu_capability()
    if not (on_x86 and torch.backends.mkldnn.is_available() and model.dtype == torch.float32):
        return
    for parent in [module for module in model.modules() if list(module.children())]:
        for name, layer in list(parent.named_children()):
            if type(layer) is torch.nn.Linear:
                setattr(parent, name, _PrepackedLinear(layer))


class _PrepackedLinear(torch.nn.Module):  # type: ignore[misc]
    """Calls the two operators that torch.compile emits for a frozen linear layer."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
        self.offset = None if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.offset, "none", [], "")
