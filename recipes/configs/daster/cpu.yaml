# A run for one CPU core: prompts skip the encoder, the new layers are narrow, and there are two rounds.
benchmark: aste-v2/14res
encoder: FacebookAI/roberta-base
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
epochs: 11
batch_size: 16
learning_rate: 4e-5
head_learning_rate: 5e-4
tune_threshold: true
notes: The prior comes from `google/flan-t5-base`, which the pipeline downloads and runs locally.
