SETTINGS = {"dropout": 0.0, "num_bins": 31}
STEPS = 300
LEARNING_RATE = 3e-3
