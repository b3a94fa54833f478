# `roberta-base`, cut down to about ten minutes of one CPU core for each 1,000 sentences.
benchmark: aste-v2/14res
encoder: FacebookAI/roberta-base
freeze_layers: 3
epochs: 10
eval_epochs: 2
learning_rate: 6e-5
tune_threshold: true
