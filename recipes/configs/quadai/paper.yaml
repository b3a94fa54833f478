# The hybrid encoder, with the paper's bins and weights for laptops. It gives no training settings, so these are ours.
# Restaurants: {num_bins: 11, classification_loss_weight: 0.2}
# Environment: {num_bins: 21, classification_loss_weight: 1, regression_weight: 0.3}
benchmark: dimasr/laptop
encoder: FacebookAI/roberta-base
model: {num_bins: 31, classification_loss_weight: 0.5, regression_weight: 0.5}
epochs: 10
learning_rate: 2e-5
head_learning_rate: 2e-5
