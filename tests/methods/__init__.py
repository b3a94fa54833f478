"""How each method is made tiny for the common tests: one module per method, named after its model type.

A module has `SETTINGS` (config fields), `STEPS` and `LEARNING_RATE`, with which it learns `samples.EXAMPLES` by heart.
A method that is not built on an encoder adds `backbone(encoder)`, which gives the folder to use in its place.
"""

from importlib import import_module

import torch
from transformers import CONFIG_MAPPING, MODEL_MAPPING, AutoTokenizer

from hf_absa.base.processing import AnnotationScheme


def tiny_model(method, encoder, **settings):
    """An untrained model and its processor."""
    tiny = import_module(f"methods.{method}")
    encoder = tiny.backbone(encoder) if hasattr(tiny, "backbone") else encoder
    torch.manual_seed(0)
    model_class = MODEL_MAPPING[CONFIG_MAPPING[method]]
    model = model_class.from_encoder(encoder, **tiny.SETTINGS | settings)
    return model, model_class.processor_class(model.config, AutoTokenizer.from_pretrained(encoder))


def main_task(method):
    return CONFIG_MAPPING[method].supported_tasks[0]


def training_batch(model, processor, examples, annotation_scheme=AnnotationScheme()):  # noqa: B008
    features = processor.build_training_features(examples, annotation_scheme)
    processor.start_epoch(model, features, 0, 0)
    return processor.collate(features)


def fit(model, processor, examples, annotation_scheme=AnnotationScheme()):  # noqa: B008
    tiny = import_module(f"methods.{processor.config.model_type}")
    batch = training_batch(model, processor, examples, annotation_scheme)
    optimizer = torch.optim.AdamW(model.parameters(), lr=tiny.LEARNING_RATE)
    model.train()
    for _ in range(tiny.STEPS):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    return model.eval()
