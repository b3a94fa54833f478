"""The prediction code that both backends share. Importing it loads neither PyTorch nor `transformers`."""
