# The paper compares its heads and combiners on dev: each run's `dev_report` has those, and `search_quadai.py` the grid.
quadai:
  title: QuadAI's hybrid encoder on DimABSA
  benchmarks: [dimasr/restaurant, dimasr/laptop, dimasr/environment]
  metrics: [rmse_va]
  by_benchmark:
    dimasr/restaurant: {model: {num_bins: 11, classification_loss_weight: 0.2}}
    dimasr/environment: {model: {num_bins: 21, classification_loss_weight: 1}}
  rows:
    - name: paper
      config: paper
      by_benchmark: {dimasr/environment: {model: {regression_weight: 0.3}}}
      published: [1.3632, 1.4062, null]
    - {name: cpu, config: cpu, by_benchmark: {dimasr/restaurant: {epochs: 3}, dimasr/environment: {epochs: 1}}}
    - {name: cpu-more, config: cpu-more, only: [dimasr/laptop]}

quadai-bins:
  title: QuadAI by the number of bins
  benchmarks: [dimasr/restaurant, dimasr/laptop]
  metrics: [rmse_va]
  sweep: {field: model.num_bins, values: [7, 11, 21, 31], row: {name: bins, config: paper}}
