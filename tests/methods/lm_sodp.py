"""Tiny models and settings for LM-SODP."""

import re
import string

import torch
from samples import TEXTS
from transformers import (
    AutoTokenizer,
    BertConfig,
    BertForMaskedLM,
    GPT2Config,
    GPT2LMHeadModel,
    GPT2Tokenizer,
    T5Config,
    T5ForConditionalGeneration,
    T5Tokenizer,
)

PROMPTS = {"aspect": "x", "opinion": "y z", "category": "q", "polarity": "w"}
SETTINGS = {"learned_prompts": PROMPTS, "order_selection": "heuristic", "num_views": 3, "max_target_length": 80}
STEPS = 150
LEARNING_RATE = 1e-2


def save_tiny_t5(directory, extra_words=(), **overrides):
    """Save a T5 with one token per word of the samples and the polarities, and one per letter of any other word."""
    words = {word for text in TEXTS for word in re.findall(r"\w\w+", text.lower())}
    words |= {"great", "terrible", "neutral", "it", "null", "food", "general", "[", ".", *extra_words}
    tokens = ["▁", *string.ascii_letters, *string.digits, *"[].,:'!-", "SSEP", *(f"▁{word}" for word in sorted(words))]
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *((token, -1.0) for token in tokens)]
    T5Tokenizer(vocab=vocab, extra_ids=0).save_pretrained(directory)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4, "dropout_rate": 0.0}
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(vocab), decoder_start_token_id=0, **sizes | overrides)
    T5ForConditionalGeneration(config).save_pretrained(directory)
    return directory


def backbone(encoder):
    """Return the directory of the T5 that replaces the tiny encoder."""
    return encoder / "t5" if (encoder / "t5").is_dir() else save_tiny_t5(encoder / "t5")


def save_search_models(encoder):
    """Save a tiny policy and task LM, and return the config fields that name them and the classifier."""
    policy, masked = encoder / "gpt2", encoder / "masked"
    if not policy.is_dir():
        torch.manual_seed(0)
        words = ["soup", "room", "case", "kind", "weak", "good", "is", "the", "six", "left", "[", "<"]
        tokens = ["<|endoftext|>", "Ċ", "Ã", *(f"Ġ{word}" for word in words)]
        GPT2Tokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[]).save_pretrained(policy)
        sizes = {"n_embd": 32, "n_layer": 1, "n_head": 2, "initializer_range": 0.2}
        config = GPT2Config(vocab_size=len(tokens), bos_token_id=0, eos_token_id=0, **sizes)
        GPT2LMHeadModel(config).save_pretrained(policy)
        AutoTokenizer.from_pretrained(encoder).save_pretrained(masked)
        BertForMaskedLM(BertConfig.from_pretrained(encoder, initializer_range=0.2)).save_pretrained(masked)
    return {"policy_lm": str(policy), "task_lm": str(masked), "classifier_lm": str(encoder)}
