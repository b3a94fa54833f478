# The hybrid encoder in about a quarter of an hour on one core.
notes: A CPU schedule, with few epochs at higher learning rates, and frozen embeddings.
benchmark: dimasr/laptop
encoder: FacebookAI/roberta-base
model: {num_bins: 31, classification_loss_weight: 0.5, regression_weight_grid: [0.3, 0.4, 0.5]}
freeze_embeddings: true
epochs: 2
learning_rate: 4e-5
head_learning_rate: 1e-3
