# The small encoder on the four ASTE-V2 sets alone: what `fast` would score without a teacher or other domains.
encoder: sentence-transformers/all-MiniLM-L6-v2
train: &aste [aste-v2/14res, aste-v2/14lap, aste-v2/15res, aste-v2/16res]
validation: *aste
test: *aste
freeze_embeddings: true
epochs: 12
learning_rate: 2e-4
tune_threshold: true
