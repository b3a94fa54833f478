SETTINGS = {"pair_size": 32, "span_key_size": 8}
STEPS = 150
LEARNING_RATE = 5e-3
