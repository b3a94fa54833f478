# `cpu` with a large encoder and more epochs. It needs a GPU.
benchmark: aste-v2/14res
encoder: FacebookAI/roberta-large
model:
  llm: google/flan-t5-base
  llm_dtype: bfloat16
  prompt_fusion: pooled
  fusion_size: 256
  num_virtual_tokens: 1
  marker_reach: 16
  num_rounds: 2
  span_threshold: -1.0
  allow_overlaps: false
freeze_embeddings: true
epochs: 16
checkpoint: last
eval_epochs: 100
batch_size: 16
learning_rate: 2e-5
head_learning_rate: 5e-4
tune_threshold: true
notes: The prior comes from `google/flan-t5-base`, which the pipeline downloads and runs locally.
