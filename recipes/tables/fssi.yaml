fssi:
  title: FSSI on the GTS release
  benchmarks: &gts [gts/14res, gts/14lap, gts/15res, gts/16res]
  rows:
    - &paper {name: paper, config: paper, published: [70.96, 57.56, 61.08, 70.72]}
    - {name: tuned, config: tuned}
    - {name: tuned-short, config: tuned-short}

fssi-ablation:
  title: FSSI without each branch
  benchmarks: *gts
  rows:
    - *paper
    - {name: no-syntactic, config: paper, settings: {model: {use_syntactic: false}}, published: [68.76, 55.97, 58.59, 67.86]}
    - {name: no-semantic, config: paper, settings: {model: {use_semantic: false}}, published: [69.27, 53.49, 58.78, 68.52]}

fssi-depth:
  title: FSSI by the number of graph layers
  benchmarks: *gts
  sweep: {field: model.num_gcn_layers, values: [1, 2, 3, 4, 5, 6], row: {name: depth, config: paper}}
