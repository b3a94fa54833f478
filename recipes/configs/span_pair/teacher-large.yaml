# The teacher of `base-distilled` and `fast-distilled`. It needs a GPU.
encoder: FacebookAI/roberta-large
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  languages: [en]
freeze_embeddings: true
checkpoint: last
eval_epochs: 100
stages:
  - epochs: 3
    batch_size: 64
    learning_rate: 2.5e-5
    head_learning_rate: 5e-4
    train:
      - runs/data/feedback/english
      - runs/data/feedback/more-english.jsonl
      - runs/data/feedback/hard-english.jsonl
      - {name: runs/data/feedback/written-english.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 2}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 2}
      - runs/data/feedback/run-on.jsonl
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 2}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - {name: semeval14/restaurant, weight: 0.5}
      - {name: semeval14/laptop, weight: 0.5}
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
