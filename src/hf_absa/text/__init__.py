"""Sentences, words and windows, represented as character offsets into the input string."""
