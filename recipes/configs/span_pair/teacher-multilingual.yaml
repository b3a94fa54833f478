# The teacher of `multilingual-distilled`. It needs a GPU.
encoder: FacebookAI/xlm-roberta-large
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  uses_encoder_tokenizer: true
  languages: [ar, bg, bs, ca, cs, da, de, el, en, es, et, fa, fi, fr, gl, gu, he, hi, hr, hu, hy, id, it, ja, ka, ko, lt,
    lv, mk, mn, mr, ms, nl, nn, "no", pl, pt, ro, ru, sk, sl, sq, sr, sv, th, tr, uk, ur, vi, zh]
freeze_embeddings: true
checkpoint: last
eval_epochs: 100
stages:
  - epochs: 3
    batch_size: 96
    learning_rate: 3e-5
    head_learning_rate: 5e-4
    train:
      - {name: runs/data/feedback/english, weight: 0.6}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.6}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.6}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.9}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 1.2}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 1.2}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.6}
      - aste-v2/14res
      - aste-v2/14lap
      - aste-v2/15res
      - aste-v2/16res
      - {name: semeval14/restaurant, weight: 0.3}
      - {name: semeval14/laptop, weight: 0.3}
      - {name: runs/data/feedback/multilingual, weight: 1.2}
      - {name: runs/data/feedback/more-multilingual.jsonl, weight: 1.2}
      - {name: runs/data/feedback/further-multilingual.jsonl, weight: 1.2}
      - {name: runs/data/feedback/written-multilingual.jsonl, weight: 1.2}
      - {name: runs/data/feedback/written-terse.jsonl, weight: 1.2}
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
