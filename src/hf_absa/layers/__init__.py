"""Tensor operations and heads that several methods share."""
