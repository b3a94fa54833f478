# Without prompts, LM-SODP is MvP, so those rows have MvP's published figures.
lm-sodp:
  title: LM-SODP on ASTE-V2
  benchmarks: [aste-v2/14res, aste-v2/14lap, aste-v2/15res, aste-v2/16res]
  rows:
    - &paper {name: paper, config: paper, published: [78.16, 66.06, 71.45, 75.44]}
    - &mvp
      name: no-prompts
      config: paper
      settings: {model: {prompts: none, vote_fallback: true}}
      published: [74.05, 63.33, 65.89, 73.48]
    - &short {name: short, config: short}
    - {name: multi-task, config: multi-task}
    - {name: cpu, config: cpu, only: [aste-v2/15res]}
    - {<<: *mvp, name: cpu-no-prompts, config: cpu, settings: {model: {prompts: none}}, only: [aste-v2/15res]}
    - {name: cpu-more, config: cpu-more, only: [aste-v2/15res]}

lm-sodp-categories:
  title: LM-SODP on the tasks with categories
  benchmarks: [asqp/15res, asqp/16res, acos/restaurant, acos/laptop, tasd/15res, tasd/16res]
  rows:
    - {<<: *paper, published: [54.53, 62.06, 63.27, 46.94, 66.72, 73.78]}
    - {<<: *mvp, published: [51.04, 60.39, 61.54, 43.92, 64.53, 72.76]}
    - {<<: *short, by_benchmark: {asqp/15res: &quads {epochs: 8}, asqp/16res: *quads, acos/restaurant: *quads, acos/laptop: *quads}}
    - {name: multi-task, config: multi-task}

lm-sodp-ablation:
  title: LM-SODP with other prompts, orders and polarity words
  benchmarks: [aste-v2/14lap, asqp/15res]
  rows:
    - {<<: *paper, published: [66.06, 54.53]}
    - {name: manual, config: paper, settings: {model: {prompts: manual}}, published: [63.12, 50.76]}
    - name: one-random-order
      config: paper
      settings: {model: {num_views: 1, order_selection: random}}
      published: [63.21, 52.11]
    - name: one-heuristic-order
      config: paper
      settings: {model: {num_views: 1, order_selection: heuristic}}
      published: [65.94, 52.37]
    - {name: one-ranked-order, config: paper, settings: {model: {num_views: 1}}, published: [63.49, 52.24]}
    - name: plain-words
      config: paper
      settings: {model: {polarity_words: &words [positive, negative, neutral]}}
      published: [65.63, 53.84]
    - name: plain-words-manual
      config: paper
      settings: {model: {polarity_words: *words, prompts: manual}}
      published: [61.47, 49.37]

lm-sodp-views:
  title: LM-SODP by the number of views
  benchmarks: [asqp/15res, asqp/16res]
  sweep: {field: model.num_views, values: [1, 3, 7, 15, 24], row: {name: views, config: paper}}

lm-sodp-low-resource:
  title: LM-SODP by the share of the training data
  benchmarks: &low [asqp/15res, acos/restaurant, tasd/16res, aste-v2/14lap]
  sweep:
    field: train_fraction
    values: &shares [0.01, 0.02, 0.05, 0.1, 0.2]
    row: {name: low-resource, config: low-resource}
    published:
      - [14.12, 25.62, 34.90, 30.65]
      - [24.18, 35.10, 42.13, 36.28]
      - [34.20, 44.98, 53.79, 44.84]
      - [40.06, 50.01, 60.00, 55.01]
      - [43.77, 55.33, 65.75, 56.37]

lm-sodp-transfer:
  title: LM-SODP by the share of the training data, after another set
  benchmarks: *low
  by_benchmark:
    acos/restaurant: {stages: [{train: [aste-v2/16res]}, {batch_size: 8}]}
    tasd/16res: &from-asqp {stages: [{train: [asqp/16res]}, {batch_size: 8}]}
    aste-v2/14lap: *from-asqp
  sweep:
    field: train_fraction
    values: *shares
    row: {name: transfer, config: transfer}
    published:
      - [30.02, 41.08, 70.11, 50.32]
      - [35.11, 44.07, 69.30, 52.86]
      - [42.36, 51.26, 70.21, 56.73]
      - [44.87, 53.98, 71.16, 58.50]
      - [46.54, 57.09, 72.35, 61.16]
