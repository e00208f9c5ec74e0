"""A model run in this process by transformers. Only `runner` may be imported without torch."""

from evalkeel.runners.hf.runner import HFRunner

__all__ = ["HFRunner"]
