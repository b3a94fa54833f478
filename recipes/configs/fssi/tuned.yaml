# The paper's schedule with a biaffine scorer, residual layers and EMC-GCN's rate for new layers.
benchmark: gts/14res
encoder: google-bert/bert-base-uncased
model: {parser: spacy, pair_scorer: biaffine, residual: true}
epochs: 100
batch_size: 8
learning_rate: 2e-5
head_learning_rate: 1e-3
schedule: constant
warmup: 0
weight_decay: 1e-4
max_grad_norm: 0
notes: >-
  The syntactic branch needs the dependency parser that `parser` and `parser_model` name in `config.json`.
  If it is missing, loading the pipeline gives the command that installs it.
