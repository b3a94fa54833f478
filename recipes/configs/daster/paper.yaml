# The paper's settings, with a local language model for the prior, so that no key is needed. For the paper's, add:
#   --model '{llm: "hf:auto:deepseek-ai/DeepSeek-R1", prior_style: json}'
benchmark: aste-v2/14res
encoder: google-bert/bert-base-uncased
model:
  num_rounds: 3
  confidence_threshold: 0.8
  consistency_weight: 1.0
  prior_loss_weight: 1.0
epochs: 20
batch_size: 12
learning_rate: 5e-5
head_learning_rate: 5e-5
