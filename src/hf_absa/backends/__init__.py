"""Inference backends. Only the modules that export a graph import PyTorch."""
