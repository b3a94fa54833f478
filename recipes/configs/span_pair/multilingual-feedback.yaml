# The checkpoint that `multilingual` is initialised from: it learns events, requests and implicit aspects.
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
batch_size: 32
checkpoint: last
eval_epochs: 100
warmup: 0.06
stages:
  - epochs: 1
    learning_rate: 7e-4
    head_learning_rate: 1.2e-3
    train:
      - runs/data/feedback/english
      - runs/data/feedback/more-english.jsonl
      - runs/data/feedback/written-english.jsonl
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.3}
      - {name: runs/data/feedback/multilingual, weight: 1.5}
      - {name: runs/data/feedback/more-multilingual.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-multilingual.jsonl, weight: 1.5}
      - aste-v2/14res
      - aste-v2/14lap
      - aste-v2/15res
      - aste-v2/16res
      - {name: semeval14/restaurant, weight: 0.4}
      - {name: semeval14/laptop, weight: 0.4}
  - epochs: 1
    learning_rate: 5e-4
    head_learning_rate: 7e-4
    train:
      - {name: runs/data/feedback/english, weight: 0.1}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.4}
      - runs/data/feedback/written-english.jsonl
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.2}
      - {name: runs/data/feedback/multilingual, weight: 1.5}
      - {name: runs/data/feedback/more-multilingual.jsonl, weight: 0.8}
      - {name: runs/data/feedback/further-multilingual.jsonl, weight: 1.4}
      - {name: runs/data/feedback/written-multilingual.jsonl, weight: 1.5}
      - {name: aste-v2/14res, weight: 0.3}
      - {name: aste-v2/14lap, weight: 0.3}
      - {name: aste-v2/15res, weight: 0.3}
      - {name: aste-v2/16res, weight: 0.3}
      - {name: semeval14/restaurant, weight: 0.25}
      - {name: semeval14/laptop, weight: 0.25}
  - epochs: 1
    learning_rate: 2e-4
    head_learning_rate: 3e-4
    train:
      - {name: runs/data/feedback/written-terse.jsonl, weight: 2}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 0.5}
      - runs/data/feedback/multilingual
      - {name: runs/data/feedback/more-multilingual.jsonl, weight: 0.25}
      - {name: runs/data/feedback/further-multilingual.jsonl, weight: 0.1}
      - {name: runs/data/feedback/written-multilingual.jsonl, weight: 0.3}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.3}
      - {name: runs/data/feedback/english, weight: 0.03}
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
