"""Measure training samples per CPU second for each method's default recipe, with a small encoder on one thread.

The time covers the steps after the first, with collation and the optimizer. It excludes featurisation and checkpoints.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING, MODEL_MAPPING, PrinterCallback, ProgressCallback, TrainerCallback, set_seed

from hf_absa.training.corpus import Corpus
from hf_absa.training.model_setup import apply_learned_config, initialize_model, make_trainable
from hf_absa.training.recipe import set_up
from hf_absa.training.settings import Settings, parse_settings
from hf_absa.training.stages import build_training_arguments
from hf_absa.training.trainer import AbsaTrainer

CONFIGS = Path(__file__).parents[1] / "recipes" / "configs"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FLAN_T5 = "google/flan-t5-small"
#: Each method's recipe, encoder, training row count, timed step count and config fields.
CASES = {
    "span_pair": ("roberta-base", MINILM, 1200, 12, {}),
    "fssi": ("paper", MINILM, 400, 12, {}),
    "daster": ("paper", MINILM, 1200, 3, {"use_llm_prior": False, "use_pos": False}),
    "quadai": ("paper", MINILM, 1200, 10, {}),
    "lm_sodp": ("paper", FLAN_T5, 800, 5, {"prompts": "none", "order_selection": "heuristic"}),
    "mt_cpl": ("paper", FLAN_T5, 4, 3, {"num_samples": 1, "answer_lengths": [8, 8]}),
}
MAX_BATCH_SIZE = 16


class StepTimer(TrainerCallback):
    def __init__(self) -> None:
        self.end_times: list[float] = []

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        self.end_times.append(time.process_time())


def measure_rate(method: str, directory: Path) -> float:
    """Return the training samples per CPU second of `method`. A sample is one row of a batch."""
    recipe, encoder, row_count, step_count, fields = CASES[method]
    values = parse_settings(CONFIGS / method / f"{recipe}.yaml", []).model_dump()
    values |= {"encoder": encoder, "model": values["model"] | fields, "precision": "fp32", "threads": 1}
    values |= {"benchmark": None, "validation": [], "test": [], "checkpoint": "last", "tune_threshold": False}
    settings = Settings(**values | {"batch_size": min(values["batch_size"], MAX_BATCH_SIZE)})
    set_up(settings)
    corpus, arguments = Corpus(settings), build_training_arguments(settings, directory, 0)
    corpus.train = {name: rows[:row_count] for name, rows in corpus.train.items()}
    arguments.max_steps, arguments.save_strategy = step_count + 1, "no"
    set_seed(settings.seed)
    model_class = MODEL_MAPPING[CONFIG_MAPPING[method]]
    model, tokenizer, _ = initialize_model(model_class, corpus, settings)
    processor = model_class.processor_class(model.config, tokenizer)
    apply_learned_config(model, processor, corpus, settings, arguments)
    model = make_trainable(model, processor, corpus, settings)
    features = corpus.build_features(settings.train, processor, settings.seed)
    with torch.no_grad():
        processor.start_epoch(model.eval(), features, 0, settings.seed)
    features, timer = features[: len(features) - len(features) % settings.batch_size], StepTimer()
    trainer = AbsaTrainer(model.train(), arguments, processor, settings, train_dataset=features, callbacks=[timer])
    trainer.remove_callback(ProgressCallback)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return step_count * settings.batch_size / (timer.end_times[-1] - timer.end_times[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", choices=CASES, help="The default is all.")
    for method in parser.parse_args().methods or CASES:
        with tempfile.TemporaryDirectory() as directory:
            print(f"{method}: {measure_rate(method, Path(directory)):.1f} samples per CPU second", flush=True)
