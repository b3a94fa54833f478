mt-cpl:
  title: MT-CPL on SemEval-2014, with and without training
  benchmarks: &sets [semeval14/restaurant, semeval14/laptop]
  metrics: &metrics [accuracy, macro_f1]
  by_benchmark: &domains
    semeval14/restaurant: {model: {domain: restaurant}}
    semeval14/laptop: {model: {domain: laptop}}
  rows:
    - &paper {name: paper, config: paper, published: [87.86, 83.45, 81.99, 79.62]}
    - {name: short, config: short}
    - {name: cpu, config: cpu}
    - {name: zero-shot, config: zero-shot, published: [77.67, 69.43, 54.31, 51.82]}
    - {name: zero-shot-direct, config: zero-shot, settings: {model: {chains: []}}, published: [76.87, 68.49, 53.32, 51.06]}

mt-cpl-implicit:
  title: MT-CPL on aspects with no opinion word, and on neutral ones
  benchmarks: [semeval14/laptop]
  metrics: [implicit_macro_f1, neutral_recall]
  by_benchmark: *domains
  rows:
    - {name: cpu, config: cpu}
    - {name: zero-shot, config: zero-shot}
    - {name: zero-shot-direct, config: zero-shot, settings: {model: {chains: []}}}

mt-cpl-chains:
  title: MT-CPL with each chain alone
  benchmarks: *sets
  metrics: *metrics
  by_benchmark: *domains
  rows:
    - *paper
    - {name: progressive, config: paper, settings: {model: {chains: [progressive]}}, published: [86.25, 82.28, 79.79, 78.67]}
    - {name: experiential, config: paper, settings: {model: {chains: [experiential]}}, published: [87.69, 81.03, 80.75, 76.21]}
    - {name: keyword, config: paper, settings: {model: {chains: [keyword]}}, published: [86.79, 81.96, 81.67, 78.25]}
    - {name: analogical, config: paper, settings: {model: {chains: [analogical]}}, published: [86.60, 81.19, 80.31, 76.86]}
    - {name: direct, config: paper, settings: {model: {chains: []}}, published: [null, null, 81.50, 79.02]}

mt-cpl-large:
  title: MT-CPL on flan-t5-large
  benchmarks: *sets
  metrics: *metrics
  by_benchmark: *domains
  rows:
    - {name: large, config: paper, settings: &large {encoder: google/flan-t5-large}, published: [88.75, 84.21, 83.73, 80.33]}
    - {name: large-zero-shot, config: zero-shot, settings: *large, published: [79.82, 71.32, 56.36, 54.06]}
