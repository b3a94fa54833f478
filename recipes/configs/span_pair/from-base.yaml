# The bundled `base` model, tuned on one set. `base` holds out only the test sets in `base.yaml`: it has read sentences
# of other benchmarks' test sets, such as those of `asqp/15res` and `acos/laptop`, so do not score those with it.
benchmark: aste-v2/14res
encoder: base
freeze_layers: 6
epochs: 2
learning_rate: 3e-5
head_learning_rate: 2e-4
tune_threshold: true
