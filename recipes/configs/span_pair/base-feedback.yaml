# The checkpoint that `base` is initialised from: it learns events, requests and implicit aspects.
encoder: runs/span_pair/pooled/base-start/seed-1/model
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  languages: [en]
lora_rank: 20
compress: true
freeze_layers: 3
encoder_dropout: 0
batch_size: 32
checkpoint: last
eval_epochs: 100
warmup: 0.06
stages:
  - epochs: 1
    learning_rate: 5e-4
    head_learning_rate: 7e-4
    train:
      - runs/data/feedback/english
      - runs/data/feedback/more-english.jsonl
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.3}
      - aste-v2/14res
      - {name: aste-v2/14lap, weight: 1.5}
      - aste-v2/15res
      - aste-v2/16res
      - {name: semeval14/restaurant, weight: 0.3}
      - {name: semeval14/laptop, weight: 0.3}
  - epochs: 1
    learning_rate: 5e-4
    head_learning_rate: 6e-4
    train:
      - {name: runs/data/feedback/english, weight: 0.7}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.5}
      - runs/data/feedback/hard-english.jsonl
      - {name: runs/data/feedback/written-english.jsonl, weight: 1.5}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.5}
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 2.5}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - {name: semeval14/restaurant, weight: 0.4}
      - {name: semeval14/laptop, weight: 0.4}
  - epochs: 1
    learning_rate: 2e-4
    head_learning_rate: 3e-4
    train:
      - {name: runs/data/feedback/english, weight: 0.2}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.15}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.15}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.4}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.1}
      - {name: runs/model-labelled/aste-like.jsonl, weight: 0.8}
      - {name: aste-v2/14res, weight: 1.5}
      - {name: aste-v2/14lap, weight: 1.5}
      - {name: aste-v2/15res, weight: 1.5}
      - {name: aste-v2/16res, weight: 1.5}
      - {name: semeval14/restaurant, weight: 0.5}
      - {name: semeval14/laptop, weight: 0.5}
  - epochs: 1
    batch_size: 16
    learning_rate: 1.5e-4
    head_learning_rate: 2e-4
    train:
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 1.5}
      - {name: runs/data/feedback/english, weight: 0.04}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.1}
      - {name: runs/model-labelled/aste-like.jsonl, weight: 0.08}
      - {name: aste-v2/14res, weight: 0.3}
      - {name: aste-v2/14lap, weight: 0.3}
      - {name: aste-v2/15res, weight: 0.3}
      - {name: aste-v2/16res, weight: 0.3}
validation:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: runs/data/feedback/english, weight: 4, feedback: true}
  - semeval14/restaurant
  - semeval14/laptop
test:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: runs/data/feedback/english, feedback: true}
  - dmaste/book
  - dmaste/grocery
  - semeval14/restaurant
  - semeval14/laptop
tune_threshold: true
calibrate: true
unseen: [dmaste/book, dmaste/grocery]
