# `teacher` and the bundled models read files that `make base fast multilingual` makes.
span-pair:
  title: SpanPair on ASTE-V2
  benchmarks: [aste-v2/14res, aste-v2/14lap, aste-v2/15res, aste-v2/16res]
  rows:
    - &full {name: roberta-base, config: roberta-base}
    - &large {name: roberta-large, config: roberta-large}
    - {name: own-data, config: own-data}
    - &teacher {name: teacher, config: teacher}
    - &base {name: base, config: base}
    - &fast {name: fast, config: fast}
    - &multilingual {name: multilingual, config: multilingual}
    - {name: from-base, config: from-base, settings: {encoder: runs/span_pair/pooled/base-start/seed-1/model}}
    - {name: teacher-large, config: teacher-large}
    - {name: from-teacher, config: from-teacher}
    - {name: DASTER, published: [76.29, 63.46, 67.01, 76.40]}
    - {name: LM-SODP, published: [78.16, 66.06, 71.45, 75.44]}

span-pair-feedback:
  title: SpanPair on customer feedback
  benchmarks: [runs/data/feedback/english, runs/data/feedback/multilingual]
  metrics: [tuple_f1, complaint_f1]
  rows: [*base, *fast, *multilingual]

span-pair-unseen:
  title: SpanPair in domains that it never saw
  benchmarks: [dmaste/book, dmaste/grocery]
  metrics: [overlap_f1, false_alarm_rate]
  rows: [*teacher, *base, *fast]

span-pair-categories:
  title: SpanPair on the tasks with categories
  benchmarks: [asqp/15res, asqp/16res, acos/restaurant, acos/laptop, tasd/15res, tasd/16res]
  # The validation splits of TASD have 10 and 29 sentences.
  by_benchmark: {tasd/15res: &resplit {resplit: 0.08}, tasd/16res: *resplit}
  rows:
    - *full
    - {<<: *large, by_benchmark: {acos/laptop: {epochs: 12}}}
    - name: own-data-short
      config: own-data-short
      by_benchmark:
        asqp/15res: {epochs: 6}
        asqp/16res: {epochs: 5}
        acos/laptop: {epochs: 2}
        tasd/15res: {epochs: 4}
    - {name: MvP, published: [51.04, 60.39, 61.54, 43.92, 64.53, 72.76]}
    - {name: LM-SODP, published: [54.53, 62.06, 63.27, 46.94, 66.72, 73.78]}

span-pair-asc:
  title: SpanPair on the polarity of given aspects
  benchmarks: [semeval14/restaurant, semeval14/laptop]
  metrics: [accuracy, macro_f1]
  rows:
    - *full
    - &large-short {<<: *large, settings: {epochs: 5}}
    - name: own-data-minilm
      config: own-data-short
      settings: {encoder: sentence-transformers/all-MiniLM-L6-v2, freeze_layers: 1, learning_rate: 2e-4}
    - *base
    - *fast
    - *multilingual
    - {name: MT-CPL, published: [87.86, 83.45, 81.99, 79.62]}

span-pair-dimasr:
  title: SpanPair on the valence and arousal of given aspects
  benchmarks: [dimasr/restaurant, dimasr/laptop]
  metrics: [rmse_va]
  rows:
    - *full
    - *large-short
    - &dimabsa {name: own-data-short, config: "dimabsa-{subset}"}
    - {name: QuadAI, published: [1.3632, 1.4062]}

span-pair-dimensions:
  title: SpanPair on triplets and quads with valence and arousal
  benchmarks: [dimaste/restaurant, dimaste/laptop, dimasqp/restaurant, dimasqp/laptop]
  metrics: [continuous_f1]
  rows: [*full, *dimabsa]
