notes: >-
  A CPU schedule, not the paper's: a LoRA adapter on frozen answers, for one epoch on 70% of the training sentences,
  in which each aspect is seen with one of the four chains.
benchmark: semeval14/laptop
encoder: google/flan-t5-base
model: {domain: laptop, rationale_source: frozen, bf16: true, chains_per_example: 1}
lora_rank: 16
encoder_dropout: 0
train_fraction: 0.7
epochs: 1
batch_size: 16
learning_rate: 5e-4
warmup: 0.05
