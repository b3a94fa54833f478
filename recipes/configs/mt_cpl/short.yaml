# `paper` for 3 epochs, with two chains per aspect and epoch, and without self-consistency. It needs a GPU.
benchmark: semeval14/restaurant
encoder: google/flan-t5-base
model: {domain: restaurant, bf16: true, chains_per_example: 2}
epochs: 3
batch_size: 64
learning_rate: 2e-4
warmup: 0.03
