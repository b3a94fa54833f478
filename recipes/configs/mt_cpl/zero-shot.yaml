# No training. The direct prompt: --name zero-shot-direct --model '{chains: []}'
benchmark: semeval14/laptop
encoder: google/flan-t5-base
# Frozen answers are cached, and a later run with frozen answers reuses them.
model: {domain: laptop, rationale_source: frozen, bf16: true}
stages: []
