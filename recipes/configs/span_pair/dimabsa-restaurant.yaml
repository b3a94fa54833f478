# One model for DimABSA's three tasks, which share one training file.
name: own-data-short
benchmark: dimasqp/restaurant
encoder: FacebookAI/roberta-base
freeze_layers: 4
encoder_dropout: 0
train:
  - dimasqp/restaurant
  - {name: dimasr/restaurant, weight: 0.15}
  - {name: dimaste/restaurant, weight: 0.01}
validation: &sets [dimasqp/restaurant, dimaste/restaurant, dimasr/restaurant]
test: *sets
epochs: 2
eval_epochs: 100
learning_rate: 8e-5
head_learning_rate: 2e-3
tune_threshold: true
