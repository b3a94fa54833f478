# The first part of `fast`: a student of the teacher, for `aste` alone. `fast-asc.yaml` continues from it.
encoder: sentence-transformers/all-MiniLM-L6-v2
lora_rank: 96
encoder_dropout: 0
batch_size: 32
stages:
  - epochs: 2
    learning_rate: 6e-4
    train:
      - {name: runs/model-labelled/subjqa.jsonl}
      - {name: runs/model-labelled/semeval-like.jsonl, weight: 1.5}
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 2}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - {name: dmaste/beauty, loose_borders: true}
      - {name: dmaste/electronics, loose_borders: true}
      - {name: dmaste/fashion, loose_borders: true}
      - {name: dmaste/home, loose_borders: true}
  - epochs: 2
    learning_rate: 2e-4
    head_learning_rate: 3e-4
    train:
      - {name: runs/model-labelled/subjqa.jsonl, weight: 0.1}
      - {name: runs/model-labelled/semeval-like.jsonl, weight: 0.4}
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 2}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - {name: dmaste/beauty, loose_borders: true, weight: 0.4}
      - {name: dmaste/electronics, loose_borders: true, weight: 0.2}
      - {name: dmaste/fashion, loose_borders: true, weight: 0.3}
      - {name: dmaste/home, loose_borders: true, weight: 0.4}
  # A few steps on gold, which end with a stricter threshold: the dev domains are seen in training, and a new one
  # gives more false alarms.
  - epochs: 1
    learning_rate: 2e-5
    head_learning_rate: 2e-5
    max_false_alarm_rate: 0.075
    train:
      - {name: aste-v2/14res, weight: 0.2}
      - {name: aste-v2/14lap, weight: 0.3}
      - {name: dmaste/beauty, loose_borders: true, weight: 0.15}
      - {name: dmaste/electronics, loose_borders: true, weight: 0.05}
      - {name: dmaste/fashion, loose_borders: true, weight: 0.1}
      - {name: dmaste/home, loose_borders: true, weight: 0.1}
validation:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: dmaste/beauty, loose_borders: true}
  - {name: dmaste/home, loose_borders: true}
test: [aste-v2/14res, aste-v2/14lap, aste-v2/15res, aste-v2/16res, dmaste/book, dmaste/grocery]
tune_threshold: true
max_false_alarm_rate: 0.09
