# The tuned model on a schedule that is short enough for a CPU.
benchmark: gts/14res
encoder: FacebookAI/roberta-base
model: {parser: spacy, pair_scorer: biaffine, residual: true, polarity_label_weight: 2, dropout: 0.1}
freeze_embeddings: true
epochs: 12
batch_size: 16
learning_rate: 5e-5
head_learning_rate: 5e-4
schedule: linear
warmup: 0.1
tune_threshold: true
notes: >-
  The syntactic branch needs the dependency parser that `parser` and `parser_model` name in `config.json`.
  If it is missing, loading the pipeline gives the command that installs it.
