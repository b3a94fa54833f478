# The second part of `fast`: `fast-start`, with a head for `asc`. `fast.yaml` continues from it.
encoder: runs/span_pair/pooled/fast-start/seed-1/model
lora_rank: 96
compress: true
model: {judge_by_sentence: true}
freeze_layers: 6
encoder_dropout: 0
weight_decay: 0
batch_size: 32
epochs: 4
eval_epochs: 4
checkpoint: last
train: [semeval14/restaurant, semeval14/laptop]
validation:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: dmaste/beauty, loose_borders: true}
  - {name: dmaste/home, loose_borders: true}
  - semeval14/restaurant
  - semeval14/laptop
test:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - dmaste/book
  - dmaste/grocery
  - semeval14/restaurant
  - semeval14/laptop
calibrate: true
unseen: [dmaste/book, dmaste/grocery]
