# One model for all ten benchmarks. Their test sentences are removed from the pool, and a tenth of the rest is dev data.
train: &all
  [asqp/15res, asqp/16res, acos/laptop, acos/restaurant, tasd/15res, tasd/16res,
   aste-v2/14lap, aste-v2/14res, aste-v2/15res, aste-v2/16res]
validation: *all
test: *all
resplit: 0.1
model: {multi_task: true, vote_fallback: false}
encoder: google-t5/t5-base
epochs: 20
batch_size: 16
learning_rate: 1e-4
warmup: 0
weight_decay: 0
checkpoint: last
eval_epochs: 5
seed: 5
