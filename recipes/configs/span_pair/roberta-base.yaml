# One benchmark's own training data, with a base-size encoder.
benchmark: aste-v2/14res
encoder: FacebookAI/roberta-base
epochs: 15
learning_rate: 3e-5
tune_threshold: true
