# A candidate for the bundled `multilingual`, trained on the labels of both large teachers. It needs a GPU.
encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  uses_encoder_tokenizer: true
  languages: [ar, bg, bs, ca, cs, da, de, el, en, es, et, fa, fi, fr, gl, gu, he, hi, hr, hu, hy, id, it, ja, ka, ko, lt,
    lv, mk, mn, mr, ms, nl, nn, "no", pl, pt, ro, ru, sk, sl, sq, sr, sv, th, tr, uk, ur, vi, zh]
lora_rank: 72
encoder_dropout: 0
warmup: 0.06
checkpoint: last
eval_epochs: 100
stages:
  - epochs: 2
    batch_size: 256
    learning_rate: 1e-3
    head_learning_rate: 1.5e-3
    train:
      - runs/model-labelled/multilingual.jsonl
      - {name: runs/model-labelled/english.jsonl, weight: 0.5}
      - runs/model-labelled/aste-teacher-large.jsonl
      - runs/data/feedback/english
      - runs/data/feedback/more-english.jsonl
      - runs/data/feedback/hard-english.jsonl
      - {name: runs/data/feedback/written-english.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 2}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 2}
      - runs/data/feedback/run-on.jsonl
      - {name: aste-v2/14res, weight: 3}
      - {name: aste-v2/14lap, weight: 3}
      - {name: aste-v2/15res, weight: 3}
      - {name: aste-v2/16res, weight: 3}
      - {name: semeval14/restaurant, weight: 1.5}
      - {name: semeval14/laptop, weight: 1.5}
      - {name: runs/data/feedback/multilingual, weight: 1.5}
      - {name: runs/data/feedback/more-multilingual.jsonl, weight: 1.5}
      - {name: runs/data/feedback/further-multilingual.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-multilingual.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-terse.jsonl, weight: 1.5}
  - epochs: 1
    batch_size: 96
    learning_rate: 2.5e-4
    head_learning_rate: 3e-4
    train:
      - {name: runs/model-labelled/multilingual.jsonl, weight: 0.1}
      - {name: runs/model-labelled/english.jsonl, weight: 0.05}
      - {name: runs/data/feedback/english, weight: 0.4}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.4}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.4}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.6}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 0.8}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 0.8}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.4}
      - aste-v2/14res
      - aste-v2/14lap
      - aste-v2/15res
      - aste-v2/16res
      - {name: semeval14/restaurant, weight: 0.5}
      - {name: semeval14/laptop, weight: 0.5}
      - runs/data/feedback/multilingual
      - runs/data/feedback/more-multilingual.jsonl
      - runs/data/feedback/further-multilingual.jsonl
      - runs/data/feedback/written-multilingual.jsonl
      - runs/data/feedback/written-terse.jsonl
validation:
  - {name: aste-v2/14res, weight: 0.25}
  - {name: aste-v2/14lap, weight: 0.25}
  - {name: aste-v2/15res, weight: 0.25}
  - {name: aste-v2/16res, weight: 0.25}
  - {name: runs/data/feedback/english, weight: 2, feedback: true}
  - {name: runs/data/feedback/multilingual, weight: 4, feedback: true}
  - {name: semeval14/restaurant, weight: 0.25}
  - {name: semeval14/laptop, weight: 0.25}
test:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: runs/data/feedback/english, feedback: true}
  - {name: runs/data/feedback/multilingual, feedback: true}
  - semeval14/restaurant
  - semeval14/laptop
tune_threshold: true
calibrate: true
