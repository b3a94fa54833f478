"""The steps of every recipe: train in stages, select on validation data, save, test, record and push the run."""

import ctypes
import logging
import os
import platform
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import torch
from huggingface_hub import create_repo
from peft import PeftModel
from transformers import PreTrainedTokenizerBase, TrainingArguments, set_seed

from hf_absa.base.adapters import save_adapter
from hf_absa.base.modeling import AbsaModel
from hf_absa.errors import TrainingFailed
from hf_absa.files import RunDirectory
from hf_absa.llm.loading import LLM_VARIABLE
from hf_absa.loading import load_pipeline
from hf_absa.training import records
from hf_absa.training.checkpoint_files import move_checkpoint, validate_model_directory
from hf_absa.training.corpus import Corpus
from hf_absa.training.final_evaluation import evaluate_and_record
from hf_absa.training.model_setup import apply_learned_config, initialize_model, make_trainable
from hf_absa.training.settings import Settings, parse_settings
from hf_absa.training.stages import build_training_arguments, run_stage

logger = logging.getLogger(__name__)

# Parameter numbers of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def main(
    model_class: type[AbsaModel],
    default_config: Path,
    settings_class: type[Settings] = Settings,
    run_recipe: Callable[..., object] | None = None,
) -> None:
    """Parse the command line as `settings_class`, and call `run_recipe`, by default `train`."""
    settings = parse_settings(default_config, None, settings_class)
    set_up(settings)
    (run_recipe or train)(model_class, settings)
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


def set_up(settings: Settings) -> None:
    """Configure the process's logging, LLM, thread count and memory allocator."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hf_absa").setLevel(logging.INFO)
    # A checkpoint's config is not trusted to select an LLM server or directory, but the user's settings are.
    if llm := settings.model.get("llm"):
        os.environ[LLM_VARIABLE] = llm
    # Launchers default to one thread per process, which would leave most cores idle.
    process_count = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    torch.set_num_threads(settings.threads or max(1, count_usable_cores() // process_count))
    _retain_freed_memory()


def _retain_freed_memory() -> None:
    """Make glibc reuse freed blocks. By default it unmaps large ones, so every step's gradients cause page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def train(model_class: type[AbsaModel], settings: Settings) -> Path:
    """Run a recipe, or resume it after an interruption, and return the directory of the trained model."""
    run_directory = settings.get_run_directory(model_class.config_class.model_type)
    validate_model_directory(run_directory / "model")
    corpus, arguments = Corpus(settings), build_training_arguments(settings, run_directory, 0)
    corpus.validate_subtasks(settings.subtasks)
    repo_id = settings.push_to_hub if arguments.process_index == 0 else None
    if repo_id:
        # A missing token or permission must fail before training, not after it.
        create_repo(repo_id, private=True, exist_ok=True)
    # The first process holds the lock for all processes of the run.
    with RunDirectory(run_directory) if arguments.process_index == 0 else nullcontext():
        _train_and_record(model_class, corpus, settings, arguments, run_directory / "model")
        if repo_id:
            pipe = load_pipeline(corpus.primary_task, str(run_directory / "model"), backend="torch", device="cpu")
            logger.info("Pushed to %s", pipe.push_to_hub(repo_id).repo_url)
    return run_directory / "model"


def _train_and_record(
    model_class: type[AbsaModel], corpus: Corpus, settings: Settings, arguments: TrainingArguments, directory: Path
) -> None:
    commit = records.describe_commit()
    set_seed(settings.seed)
    model, tokenizer, parent = initialize_model(model_class, corpus, settings)
    if model.config.languages and "languages" not in settings.model:
        model.config.languages = sorted({*model.config.languages, *corpus.detect_languages()})
    corpus.validate_evaluation_tasks(parent.tasks if parent else (), settings.unseen)
    processor = model_class.processor_class(model.config, tokenizer)
    minutes = apply_learned_config(model, processor, corpus, settings, arguments)
    model = make_trainable(model, processor, corpus, settings)

    for index in range(len(settings.stages)):
        logs, stage_minutes = run_stage(model, processor, corpus, settings, index)
        minutes += stage_minutes
    if settings.stages and corpus.validation:
        processor.config.threshold = _get_selected_threshold(logs, settings)
    if arguments.process_index != 0:
        return

    start_time = time.monotonic()
    model.to(arguments.device).eval()
    processor.config.update(processor.finish_config(model, *corpus.labelled_sets(), arguments))
    run = {
        "command": records.describe_command(arguments.world_size),
        "commit": commit,
        "hardware": records.describe_hardware(arguments.world_size) + (", bf16" if arguments.bf16 else ""),
        "processes": arguments.world_size,
        "minutes": round(minutes + (time.monotonic() - start_time) / 60, 1),
        "encoder": records.get_public_name(settings.encoder),
    }
    parent_run = (parent.training_run if parent else None) or {}
    names = [*parent_run.get("inherited_data", ()), *parent_run.get("train", ())]
    inherited = list(dict.fromkeys(Path(name).name if name.endswith(".jsonl") else name for name in names))
    optional = {"notes": settings.notes, "dev_report": processor.config.dev_report, "inherited_data": inherited}
    run |= {key: value for key, value in optional.items() if value}
    # An adapter alone would be missing the parent checkpoint's weight updates.
    if parent and settings.lora_rank and not settings.compress:
        model = model.merge_and_unload()
    _save_model(model, tokenizer, directory)
    evaluate_and_record(directory, corpus, settings, run, arguments.device)


def _get_selected_threshold(logs: list[dict[str, float]], settings: Settings) -> float:
    """Return the threshold of the selected checkpoint. Raise `TrainingFailed` if its F1 is below `min_f1`."""
    evaluations = [log for log in logs if "eval_f1" in log]
    selected = max(evaluations, key=lambda log: log["eval_f1"]) if settings.checkpoint == "best" else evaluations[-1]
    if selected["eval_f1"] < settings.min_f1:
        raise TrainingFailed(
            f"Training collapsed: the {settings.checkpoint} validation F1 is {selected['eval_f1']:.3f}, below "
            f"`min_f1={settings.min_f1}`. No model was saved. Lower `learning_rate`, or change `epochs` or `seed`."
        )
    return selected["eval_threshold"]


def _save_model(model: AbsaModel | PeftModel, tokenizer: PreTrainedTokenizerBase, directory: Path) -> None:
    """Replace the checkpoint in `directory`, and keep any other files there."""
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        checkpoint = Path(temporary_directory, "checkpoint")
        if isinstance(model, PeftModel):
            save_adapter(model, checkpoint)
        else:
            model.save_pretrained(checkpoint)
        if not model.config.uses_encoder_tokenizer:
            tokenizer.save_pretrained(checkpoint)
        move_checkpoint(checkpoint, directory)
