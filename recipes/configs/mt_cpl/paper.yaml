# The paper gives no training settings, so these are THOR's, and no sample count for self-consistency. It needs a GPU.
benchmark: semeval14/restaurant
encoder: google/flan-t5-base
model: {domain: restaurant, num_samples: 5}
epochs: 20
batch_size: 64
learning_rate: 2e-4
warmup: 0
