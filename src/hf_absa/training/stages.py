"""One stage of a run, resumed from its last complete checkpoint if it has one."""

import time
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import PrinterCallback, ProgressCallback, TrainerCallback, TrainingArguments

from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import BaseProcessor, Feature
from hf_absa.devices import has_native_bfloat16
from hf_absa.errors import InvalidValueError
from hf_absa.files import RunDirectory, hash_json
from hf_absa.training.corpus import Corpus
from hf_absa.training.settings import Settings
from hf_absa.training.trainer import AbsaTrainer

# These settings do not affect a stage's weights, so they may change when a run resumes.
_NON_TRAINING_SETTINGS = {
    *("name", "stages", "notes", "threads", "output_dir", "progress"),
    *("min_f1", "calibrate", "unseen", "subtasks", "push_to_hub", "record_dev", "results_dir"),
}


class _StageCallback(TrainerCallback):
    """Call the processor's epoch hook, evaluate and save only every `eval_epochs` epochs, and record the duration."""

    def __init__(self, processor: BaseProcessor, features: list[Feature], eval_epochs: int, run: RunDirectory) -> None:
        self.processor, self.features, self.eval_epochs, self.run = processor, features, eval_epochs, run
        self.start_time = time.monotonic() - 60 * (run.load("minutes") or 0)

    def on_epoch_begin(self, args: TrainingArguments, state: Any, control: Any, model: AbsaModel, **_: Any) -> None:
        with torch.no_grad():
            self.processor.start_epoch(model.eval(), self.features, int(state.epoch or 0), args.seed)
        model.train()

    def on_step_end(self, args: TrainingArguments, state: Any, control: Any, **_: Any) -> None:
        # No step follows the final checkpoint, so it needs no optimizer state, which is twice the size of the weights.
        args.save_only_model = state.global_step >= state.max_steps

    def on_epoch_end(self, args: TrainingArguments, state: Any, control: Any, **_: Any) -> None:
        if state.global_step < state.max_steps:
            control.should_save &= not round(state.epoch) % self.eval_epochs
            # An intermediate validation score is only used to select the best checkpoint.
            control.should_evaluate &= control.should_save and args.load_best_model_at_end

    def on_save(self, args: TrainingArguments, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self.run.save("minutes", (time.monotonic() - self.start_time) / 60)


def compute_fingerprint(stages: list[Settings], corpus: Corpus) -> dict[str, Any]:
    """Return the settings and data hashes that determine the weights after `stages`."""
    return {
        "settings": [stage.model_dump(mode="json", exclude=_NON_TRAINING_SETTINGS) for stage in stages],
        "data": [hash_json([corpus.train[source.name] for source in stage.train]) for stage in stages],
    }


def validate_fingerprint(run: RunDirectory, fingerprint: dict[str, Any]) -> None:
    if run.find_changes(fingerprint):
        raise InvalidValueError(
            f"{run.path} contains the state of a run with other settings or data. "
            "Choose another `name` or `output_dir`, or delete that directory."
        )


def run_stage(
    model: AbsaModel | PeftModel, processor: BaseProcessor, corpus: Corpus, settings: Settings, index: int
) -> tuple[list[dict[str, float]], float]:
    """Train stage `index`, load the selected checkpoint into `model`, and return the logs and the minutes taken."""
    stages = settings.resolve_stages()[: index + 1]
    stage, fingerprint = stages[-1], compute_fingerprint(stages, corpus)
    run = RunDirectory(settings.get_run_directory(processor.config.model_type) / f"stage-{index + 1}")
    # `Trainer` writes `trainer_state.json` last, so a checkpoint without a valid one is incomplete.
    checkpoints = [path for path in run.path.glob("checkpoint-*") if RunDirectory(path).load("trainer_state")]
    checkpoint = max(checkpoints, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    if checkpoint:
        validate_fingerprint(run, fingerprint)
    else:
        run.save_fingerprint(fingerprint)
    features = corpus.build_features(stage.train, processor, stage.seed + index)
    arguments = build_training_arguments(stage, run.path, index)
    trainer = AbsaTrainer(model, arguments, processor, stage, train_dataset=features, eval_dataset=corpus.validation)
    trainer.add_callback(_StageCallback(processor, features, stage.eval_epochs, run))
    if not settings.progress:
        trainer.remove_callback(ProgressCallback)
        trainer.remove_callback(PrinterCallback)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    return trainer.state.log_history, run.load("minutes") or 0


def build_training_arguments(settings: Settings, directory: Path, stage_index: int) -> TrainingArguments:
    arguments = TrainingArguments(
        output_dir=str(directory),
        # Without this, each of several CPU processes would train an independent model.
        use_cpu=not torch.accelerator.is_available(),
        bf16=settings.precision != "fp32" and has_native_bfloat16(),
        num_train_epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="linear" if settings.schedule == "linear" else "constant_with_warmup",
        warmup_steps=settings.warmup,
        weight_decay=settings.weight_decay,
        max_grad_norm=settings.max_grad_norm,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch" if settings.validation else "no",
        save_strategy="epoch",
        save_total_limit=2,
        load_best_model_at_end=settings.checkpoint == "best",
        metric_for_best_model="f1" if settings.validation else None,
        logging_steps=100,
        report_to="none",
        remove_unused_columns=False,
        dataloader_pin_memory=torch.cuda.is_available(),
        ddp_find_unused_parameters=True,
        seed=settings.seed + stage_index,
    )
    if arguments.n_gpu > 1:
        raise InvalidValueError(
            "Start one process per GPU with `accelerate launch`, or set CUDA_VISIBLE_DEVICES to one."
        )
    arguments.per_device_train_batch_size, remainder = divmod(settings.batch_size, arguments.world_size)
    if remainder:
        raise InvalidValueError(
            f"`batch_size={settings.batch_size}` must be divisible by the number of processes, {arguments.world_size}."
        )
    return arguments
