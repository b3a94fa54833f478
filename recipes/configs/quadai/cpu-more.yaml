# Goes on from the `cpu` run.
notes: The `cpu` run and two more epochs, with every aspect marked in its text, and with implicit aspects.
benchmark: dimasr/laptop
encoder: runs/quadai/dimasr/laptop/cpu/seed-1/model
model: {mark_aspect: true, keep_implicit: true}
freeze_embeddings: true
epochs: 2
learning_rate: 3e-5
head_learning_rate: 3e-4
