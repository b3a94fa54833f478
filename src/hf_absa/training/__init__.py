"""Training recipes and fine-tuning, shared by all methods."""
