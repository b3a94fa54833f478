# The first part of `base`: the teacher, compressed into an adapter and trained on. `base.yaml` continues from it.
encoder: runs/span_pair/pooled/teacher/seed-1/model
lora_rank: 20
compress: true
encoder_dropout: 0.05
batch_size: 32
epochs: 1
checkpoint: last
stages:
  - learning_rate: 3e-4
    head_learning_rate: 5e-4
    train:
      - {name: runs/model-labelled/subjqa.jsonl, weight: 0.05}
      - {name: runs/model-labelled/semeval-like.jsonl, weight: 0.2}
      - {name: runs/model-labelled/more-domains.jsonl, weight: 0.15}
      - {name: aste-v2/14res, weight: 1.5}
      - {name: aste-v2/14lap, weight: 2}
      - aste-v2/15res
      - aste-v2/16res
      - semeval14/restaurant
      - semeval14/laptop
      - {name: dmaste/beauty, loose_borders: true, weight: 0.8}
      - {name: dmaste/electronics, loose_borders: true, weight: 0.5}
      - {name: dmaste/fashion, loose_borders: true, weight: 0.6}
      - {name: dmaste/home, loose_borders: true, weight: 0.7}
  - learning_rate: 2e-4
    head_learning_rate: 3e-4
    train:
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 3}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - semeval14/restaurant
      - semeval14/laptop
      - {name: dmaste/beauty, loose_borders: true, weight: 0.5}
      - {name: dmaste/electronics, loose_borders: true, weight: 0.2}
      - {name: dmaste/fashion, loose_borders: true, weight: 0.3}
      - {name: dmaste/home, loose_borders: true, weight: 0.4}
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
tune_threshold: true
calibrate: true
unseen: [dmaste/book, dmaste/grocery]
