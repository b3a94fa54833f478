# The paper's prior is DeepSeek-R1's. These runs have a local model's, unless you change `configs/daster/paper.yaml`.
daster:
  title: DASTER on ASTE-V2
  benchmarks: &aste [aste-v2/14res, aste-v2/14lap, aste-v2/15res, aste-v2/16res]
  rows:
    - &paper {name: paper, config: paper, published: [76.29, 63.46, 67.01, 76.40]}
    - {name: roberta-large, config: roberta-large}
    - {name: cpu, config: cpu}

daster-ablation:
  title: DASTER without its prior and its rounds
  benchmarks: *aste
  rows:
    - *paper
    - {name: no-prior, config: paper, settings: {model: {use_llm_prior: false}}, published: [75.23, 63.01, 66.34, 75.73]}
    - {name: one-round, config: paper, settings: {model: {num_rounds: 1}}, published: [74.91, 62.75, 65.89, 75.31]}
    - &dast
      name: dast
      config: paper
      settings: {model: {use_llm_prior: false, num_rounds: 1}}
      published: [73.84, 61.82, 64.81, 74.04]

daster-v1:
  title: DASTER's aspect-polarity (AESC) and aspect-opinion (AOE) pairs on ASTE-V1
  benchmarks: [aste-v1/14res, aste-v1/14lap, aste-v1/15res, aste-v1/16res]
  metrics: [aspect_polarity_f1, aspect_opinion_f1]
  settings: {subtasks: [[aspect, polarity], [aspect, opinion]]}
  rows:
    - {<<: *paper, published: [78.89, 69.58, 71.16, 79.85, 80.43, 71.74, 74.62, 82.75]}
    - {<<: *dast, published: [77.76, 68.03, 69.33, 78.51, 79.21, 70.52, 72.96, 81.40]}

daster-pairs:
  title: DASTER on TOWE's aspects, opinions and pairs
  benchmarks: [towe/14res, towe/14lap, towe/15res, towe/16res]
  metrics: [aspect_f1, opinion_f1, f1]
  settings: {subtasks: [[aspect], [opinion]]}
  rows:
    - {<<: *paper, published: [87.09, 83.61, 81.94, 86.62, 88.05, 81.20, 81.45, 88.47, 80.83, 71.38, 72.62, 80.77]}
    - {<<: *dast, published: [86.23, 82.81, 81.00, 85.57, 87.19, 80.57, 80.63, 87.55, 79.46, 70.12, 70.86, 79.59]}

daster-rounds:
  title: DASTER by the number of rounds
  benchmarks: *aste
  sweep: {field: model.num_rounds, values: [1, 2, 3, 4, 5], row: {name: rounds, config: paper}}

daster-prior-weight:
  title: DASTER by the weight of the prior's loss
  benchmarks: [aste-v2/14res]
  sweep: {field: model.prior_loss_weight, values: &weights [0.1, 0.5, 1.0, 1.5, 2.0], row: {name: prior, config: paper}}

daster-consistency-weight:
  title: DASTER by the weight of the two directions' agreement
  benchmarks: [aste-v2/14res]
  sweep: {field: model.consistency_weight, values: *weights, row: {name: consistency, config: paper}}
