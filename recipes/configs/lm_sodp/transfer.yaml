# All of a source set, without the target's dev and test sentences, and then a share of the target.
# Another pair: --benchmark tasd/16res --stages '[{train: [asqp/16res]}, {batch_size: 8}]'
benchmark: asqp/15res
train_fraction: 0.1
stages:
  - train: [aste-v2/15res]
  - batch_size: 8
encoder: google-t5/t5-base
model: {vote_fallback: false}
epochs: 20
batch_size: 16
learning_rate: 1e-4
warmup: 0
weight_decay: 0
checkpoint: last
eval_epochs: 10
seed: 5
