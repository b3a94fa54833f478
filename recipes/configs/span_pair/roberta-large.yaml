# One benchmark's own training data, with a large encoder. It needs a GPU.
benchmark: aste-v2/14res
encoder: FacebookAI/roberta-large
freeze_embeddings: true
epochs: 20
learning_rate: 2e-5
checkpoint: last
eval_epochs: 100
tune_threshold: true
