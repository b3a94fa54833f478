# `paper` in about a sixth of the training steps, with a search of 100 steps on a base-size model. It needs a GPU.
benchmark: aste-v2/14res
encoder: google-t5/t5-base
model:
  vote_fallback: false
  ranking_size: 200
  task_lm: FacebookAI/roberta-base
  classifier_epochs: 1
  search_steps: 100
  search_learning_rate: 5e-4
  search_dev_size: 64
epochs: 14
batch_size: 64
learning_rate: 3e-4
warmup: 0.03
weight_decay: 0
checkpoint: last
eval_epochs: 100
seed: 5
