# A candidate for the bundled `base`, trained on the labels of `teacher-large`. It needs a GPU.
encoder: FacebookAI/roberta-base
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  languages: [en]
lora_rank: 20
encoder_dropout: 0.05
warmup: 0.06
checkpoint: last
eval_epochs: 100
stages:
  - epochs: 2
    batch_size: 256
    learning_rate: 8e-4
    head_learning_rate: 1.5e-3
    train:
      - runs/model-labelled/english.jsonl
      - {name: runs/model-labelled/aste-teacher-large.jsonl, weight: 3}
      - runs/data/feedback/english
      - runs/data/feedback/more-english.jsonl
      - runs/data/feedback/hard-english.jsonl
      - {name: runs/data/feedback/written-english.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 2}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 2}
      - runs/data/feedback/run-on.jsonl
      - {name: aste-v2/14res, weight: 4}
      - {name: aste-v2/14lap, weight: 4}
      - {name: aste-v2/15res, weight: 4}
      - {name: aste-v2/16res, weight: 4}
      - {name: semeval14/restaurant, weight: 2}
      - {name: semeval14/laptop, weight: 2}
  - epochs: 1
    batch_size: 96
    learning_rate: 2e-4
    head_learning_rate: 3e-4
    train:
      - {name: runs/model-labelled/english.jsonl, weight: 0.05}
      - {name: runs/model-labelled/aste-teacher-large.jsonl, weight: 1.5}
      - {name: runs/data/feedback/english, weight: 0.8}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.8}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.8}
      - {name: runs/data/feedback/written-english.jsonl, weight: 1.2}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 1.6}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 1.6}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.8}
      - {name: aste-v2/14res, weight: 3}
      - {name: aste-v2/14lap, weight: 3}
      - {name: aste-v2/15res, weight: 3}
      - {name: aste-v2/16res, weight: 3}
      - semeval14/restaurant
      - semeval14/laptop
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
