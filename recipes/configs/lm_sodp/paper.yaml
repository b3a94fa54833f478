# The paper's settings, with RLPrompt's and MvP's where it gives none. Those of the prompt search are the config's
# defaults. It averages the seeds 5, 10, 15, 20 and 25. This needs a GPU.
benchmark: asqp/15res
encoder: google-t5/t5-base
model: {vote_fallback: false}
epochs: 20
batch_size: 16
learning_rate: 1e-4
warmup: 0
weight_decay: 0
checkpoint: last
eval_epochs: 5
seed: 5
