# Goes on from the `cpu` run, with its prompts and orders.
notes: The `cpu` run and a fifth epoch, with the share of votes that a tuple needs chosen on dev.
benchmark: aste-v2/15res
encoder: runs/lm_sodp/aste-v2/15res/cpu/seed-5/model
freeze_embeddings: true
epochs: 1
batch_size: 16
learning_rate: 2e-4
warmup: 0.1
weight_decay: 0
checkpoint: last
tune_threshold: true
seed: 6
