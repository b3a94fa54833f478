# A trained encoder and a language model, combined on dev. This small local model shows the paths at work; for the
# paper's, name a large one: --model '{llm: "openai:MODEL", num_examples: 40, pool_size: null}'
notes: A language model of 135M parameters, with 3 examples from a pool of 300, which it also cleaned as the one judge.
train: [dimasr/laptop]
validation: [dimasr/laptop]
record_dev: true
encoder: runs/quadai/dimasr/laptop/cpu/seed-1/model
model:
  members: [encoder, llm]
  llm: HuggingFaceTB/SmolLM2-135M-Instruct
  llm_dtype: bfloat16
  llm_max_new_tokens: 32
  num_examples: 3
  pool_size: 300
  clean_pool: true
  combiner: ridge
  use_vader: true
stages: []
