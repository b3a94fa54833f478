# T5-base in about an hour on one core. The control: --name cpu-no-prompts --model '{prompts: none}'
notes: >-
  A CPU schedule, not the paper's: 4 epochs of all 5 views in place of 20, at a higher learning rate, with one-token
  markers and frozen embeddings. Orders are ranked on 48 sentences. Learned prompts have 2 tokens, and come from a
  search of 100 small steps on distilroberta-base.
benchmark: aste-v2/15res
encoder: google-t5/t5-base
model:
  # One token each. The sentence is in lower case, so it never holds them.
  markers: [Target, Review, Category, Rating]
  separator: AND
  ranking_size: 48
  task_lm: distilbert/distilroberta-base
  classifier_lm: distilbert/distilroberta-base
  classifier_epochs: 1
  prompt_length: 2
  search_steps: 100
  search_prompts: 8
  search_inputs: 6
  search_dev_size: 48
freeze_embeddings: true
epochs: 4
batch_size: 16
learning_rate: 4e-4
warmup: 0.05
weight_decay: 0
checkpoint: last
eval_epochs: 4
seed: 5
