# `teacher-large`, fine-tuned on one ASTE-V2 dataset. It is valid only for the test datasets in `teacher-large.yaml`.
benchmark: aste-v2/14res
encoder: runs/span_pair/pooled/teacher-large/seed-1/model
model: {predict_kind: false, merge_overlaps: false, sentence_score_weight: 0}
freeze_embeddings: true
epochs: 3
learning_rate: 1e-5
head_learning_rate: 2e-4
checkpoint: last
eval_epochs: 100
tune_threshold: true
