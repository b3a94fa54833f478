# The teacher of the bundled `fast` model. ASTE-V2 sets the span borders. The other sets bring more domains, implicit
# terms, and sentences without an opinion. DMASTE book and grocery stay unseen, and so MEMD books is left out too.
encoder: FacebookAI/roberta-base
freeze_embeddings: true
batch_size: 32
epochs: 1
stages:
  - learning_rate: 6e-5
    train:
      - {name: aste-v2/14res, weight: 4}
      - {name: aste-v2/14lap, weight: 4}
      - {name: aste-v2/15res, weight: 3}
      - {name: aste-v2/16res, weight: 3}
      - {name: dmaste/beauty, loose_borders: true, weight: 0.7}
      - {name: dmaste/electronics, loose_borders: true, weight: 0.7}
      - {name: dmaste/fashion, loose_borders: true, weight: 0.7}
      - {name: dmaste/home, loose_borders: true, weight: 0.7}
      - {name: memd/hotel, loose_borders: true, weight: 0.4}
      - {name: memd/restaurant, loose_borders: true, weight: 0.5}
  - learning_rate: 5e-5
    train:
      - {name: aste-v2/14res, weight: 5}
      - {name: aste-v2/14lap, weight: 6}
      - {name: aste-v2/15res, weight: 4}
      - {name: aste-v2/16res, weight: 4}
      - {name: dmaste/beauty, loose_borders: true, weight: 0.5}
      - {name: dmaste/electronics, loose_borders: true, weight: 0.3}
      - {name: dmaste/fashion, loose_borders: true, weight: 0.4}
      - {name: dmaste/home, loose_borders: true, weight: 0.5}
      - {name: memd/hotel, loose_borders: true, weight: 0.2}
      - {name: memd/restaurant, loose_borders: true, weight: 0.2}
validation:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: dmaste/beauty, loose_borders: true}
  - {name: dmaste/home, loose_borders: true}
test: [aste-v2/14res, aste-v2/14lap, aste-v2/15res, aste-v2/16res, dmaste/book, dmaste/grocery]
tune_threshold: true
