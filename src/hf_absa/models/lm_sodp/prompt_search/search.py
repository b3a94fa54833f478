"""Runs one prompt search for each meta-task: extraction, category and polarity."""

import json
import logging
import random
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypedDict

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from huggingface_hub import constants
from transformers import PreTrainedTokenizerBase, PrinterCallback, TrainerCallback, TrainingArguments, set_seed
from trl import GRPOConfig, GRPOTrainer

from hf_absa.base.processing import Feature
from hf_absa.errors import InvalidValueError
from hf_absa.models.lm_sodp.configuration import LmSodpConfig
from hf_absa.models.lm_sodp.prompt_search.extraction import ExtractionReward
from hf_absa.models.lm_sodp.prompt_search.policy import Policy
from hf_absa.models.lm_sodp.prompt_search.reward_models import TaskLm
from hf_absa.models.lm_sodp.prompt_search.rewards import GapReward, Prompts, Reward, normalize_rewards
from hf_absa.models.lm_sodp.prompt_search.soft_q import SoftQTrainer
from hf_absa.models.lm_sodp.template import verbalize_category
from hf_absa.schema import POLARITIES, TERMS

logger = logging.getLogger(__name__)


class CurvePoint(TypedDict):
    """The mean raw reward of the samples since the previous point, and the greedy prompts' validation reward."""

    step: int
    sampled_reward: float
    dev_reward: float
    prompts: Prompts


def select_best_point(curve: Sequence[CurvePoint]) -> CurvePoint:
    return max(curve, key=lambda point: point["dev_reward"])


def search_prompts(
    config: LmSodpConfig, policy: Policy, reward: Reward, train: list, validation: list, arguments: TrainingArguments
) -> list[CurvePoint]:
    """Train `policy` and return its reward curve.

    Args:
        train, validation: Results of `reward.build_inputs`.
        arguments: The run's arguments, for the seed, the device and the number of processes.

    Raises:
        InvalidValueError: If `config.search_prompts` is not divisible by the number of processes.
    """
    if config.search_prompts % arguments.world_size:
        raise InvalidValueError(f"`search_prompts` must be divisible by the process count, {arguments.world_size}.")
    generator = random.Random(arguments.seed)
    validation = reward.sample_inputs(validation, config.search_dev_size or len(validation), generator)
    sampled_rewards: list[float] = []
    curve: list[CurvePoint] = []

    def compute_normalized_rewards(completion_ids: list[list[int]], **_: Any) -> list[float]:
        # All processes sample the same inputs, and each scores its shard of the prompts.
        inputs = reward.sample_inputs(train, config.search_inputs, generator)
        rewards = torch.cat(gather_object([reward(list(map(policy.decode_prompts, completion_ids)), inputs)]))
        sampled_rewards.append(rewards.mean().item())
        return normalize_rewards(rewards).split(len(completion_ids))[arguments.process_index].tolist()

    class ValidationCallback(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
            if (step := state.global_step) % config.search_eval_steps == 0 or step == state.max_steps:
                prompts = policy.generate_greedy_prompts()
                score, sampled_reward = reward([prompts], validation).mean().item(), fmean(sampled_rewards)
                curve.append(CurvePoint(step=step, sampled_reward=sampled_reward, dev_reward=score, prompts=prompts))
                sampled_rewards.clear()
                logger.debug("%s", curve[-1])

    soft_q_trainer = partial(SoftQTrainer, mlp=policy.mlp, target_rate=config.target_rate)
    # TRL reports each new trainer to the Hub. The environment variable of this name is read only at import time.
    was_disabled, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        trainer = (soft_q_trainer if config.algorithm == "soft_q" else GRPOTrainer)(
            model=policy.model,
            reward_funcs=compute_normalized_rewards,
            args=_build_trl_config(config, policy, arguments),
            train_dataset=Dataset.from_dict({"prompt": [policy.tokenizer.eos_token] * config.search_steps}),
            processing_class=policy.tokenizer,
            callbacks=[ValidationCallback()],
        )
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = was_disabled
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return curve


def _build_trl_config(config: LmSodpConfig, policy: Policy, arguments: TrainingArguments) -> GRPOConfig:
    return GRPOConfig(
        output_dir=arguments.output_dir,
        use_cpu=arguments.use_cpu,
        seed=arguments.seed,
        bf16=False,
        activation_checkpointing=False,
        disable_dropout=True,
        max_steps=config.search_steps,
        learning_rate=config.search_learning_rate,
        lr_scheduler_type="constant",
        max_grad_norm=5,
        num_generations=config.search_prompts,  # One group per step, so all its prompts are scored on the same inputs.
        per_device_train_batch_size=config.search_prompts // arguments.world_size,
        scale_rewards="none",
        beta=0.0,  # A reference model would be loaded by name, without the MLP.
        max_completion_length=policy.sequence_length,
        top_k=config.search_top_k,
        generation_kwargs={"min_new_tokens": policy.sequence_length, "suppress_tokens": policy.banned_ids},
        pad_to_multiple_of=None,
        dataloader_pin_memory=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
    )


def learn_prompts(
    config: LmSodpConfig,
    tokenizer: PreTrainedTokenizerBase,
    elements: Collection[str],
    train: Sequence[Feature],
    validation: Sequence[Feature],
    arguments: TrainingArguments,
) -> dict[str, str]:
    """Return the prompt with the best validation reward for each of `elements`.

    Args:
        tokenizer: The T5 tokenizer.
        train, validation: Sentence features with `words`, `labels` and `task`.
        arguments: Those of the run. The reward curves are saved as `prompt_search.json` in its `output_dir`.

    Raises:
        InvalidValueError: If `train` or `validation` has no labels for one of `elements`.
    """
    task_lm = TaskLm(config.task_lm, arguments.device, torch.bfloat16 if arguments.bf16 else torch.float32)
    rewards: dict[tuple[str, ...], Reward] = {
        TERMS: ExtractionReward(task_lm, config),
        ("category",): GapReward(task_lm, "category", {name: verbalize_category(name) for name in config.categories}),
        ("polarity",): GapReward(task_lm, "polarity", dict(zip(POLARITIES, config.polarity_words, strict=True))),
    }
    prompts: dict[str, str] = {}
    curves = {}
    for searched_elements, reward in rewards.items():
        if set(searched_elements).isdisjoint(elements):
            continue
        name = " and ".join(searched_elements)
        train_inputs, validation_inputs = reward.build_inputs(train), reward.build_inputs(validation)
        if not (train_inputs and validation_inputs):
            raise InvalidValueError(f"The prompt search requires {name} labels in the training and validation data.")
        set_seed(arguments.seed)
        policy = Policy(config, tokenizer, reward.num_prompts)
        if isinstance(reward, ExtractionReward):
            reward.fit(train_inputs, policy.sample_uniform_prompts(len(train_inputs), arguments.seed))
        curves[name] = search_prompts(config, policy, reward, train_inputs, validation_inputs, arguments)
        best_point = select_best_point(curves[name])
        logger.info("Selected %s prompt: %s", name, best_point)
        prompts.update(zip(searched_elements, best_point["prompts"], strict=True))
    if arguments.process_index == 0:
        Path(arguments.output_dir, "prompt_search.json").write_text(json.dumps(curves, indent=1), encoding="utf-8")
    return {element: prompt for element, prompt in prompts.items() if element in elements}
