# `own-data` with a few epochs, for the larger sets.
benchmark: asqp/15res
encoder: FacebookAI/roberta-base
freeze_layers: 4
encoder_dropout: 0
epochs: 3
eval_epochs: 100
learning_rate: 8e-5
head_learning_rate: 2e-3
tune_threshold: true
