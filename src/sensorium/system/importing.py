"""Importing PyTorch, which only workers need."""

import gc
import importlib


def import_pytorch() -> None:
    """A fifth of the import's time would go into looking for garbage among objects that all stay."""
    gc.disable()
    try:
        importlib.import_module("torch")
        gc.freeze()
    finally:
        gc.enable()
