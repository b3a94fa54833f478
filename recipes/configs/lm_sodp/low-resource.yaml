# A share of one training set. Give each share its own name: --train-fraction 0.01 --name low-resource-1
benchmark: asqp/15res
train_fraction: 0.1
min_f1: 0
encoder: google-t5/t5-base
model: {vote_fallback: false}
epochs: 100
batch_size: 16
learning_rate: 1e-4
warmup: 0
weight_decay: 0
checkpoint: last
eval_epochs: 50
seed: 5
