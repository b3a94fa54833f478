# `base` labels restaurant reviews for a MiniLM student of one benchmark.
name: distilled-minilm
teachers: [base]
texts: [subjqa/restaurants]
distill_stage: {epochs: 3, batch_size: 32, learning_rate: 2e-4}
benchmark: aste-v2/14res
encoder: sentence-transformers/all-MiniLM-L6-v2
freeze_embeddings: true
epochs: 3
learning_rate: 5e-5
tune_threshold: true
