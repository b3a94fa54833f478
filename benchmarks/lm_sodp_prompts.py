"""Search for a polarity prompt with each algorithm, and record the reward curves.

The policy is trained on the training split, and the prompt is selected on the validation split. It is then compared
with random prompts of the same length, on test inputs that are balanced across the polarities.
"""

import argparse
import json
import logging
import random
import shlex
import sys
import tempfile
import time
from pathlib import Path

import torch
import yaml
from transformers import AutoTokenizer, set_seed

from hf_absa.models.lm_sodp import LmSodpConfig, LmSodpProcessor
from hf_absa.models.lm_sodp.prompt_search.policy import Policy
from hf_absa.models.lm_sodp.prompt_search.reward_models import TaskLm
from hf_absa.models.lm_sodp.prompt_search.rewards import GapReward
from hf_absa.models.lm_sodp.prompt_search.search import search_prompts, select_best_point
from hf_absa.schema import POLARITIES
from hf_absa.training import records
from hf_absa.training.corpus import Corpus
from hf_absa.training.settings import Settings
from hf_absa.training.stages import build_training_arguments

SMALL_SEARCH = {
    "task_lm": "distilbert/distilroberta-base",
    "search_steps": 200,
    "search_prompts": 8,
    "search_inputs": 6,
    "search_dev_size": 60,
}


def summarize_rewards(rewards: torch.Tensor) -> dict[str, float]:
    """Return the mean reward and the accuracy. A reward is positive exactly if the gold label ranks first."""
    return {"reward": rewards.mean().item(), "accuracy": (rewards > 0).float().mean().item()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", default="aste-v2/15res")
    parser.add_argument("--algorithms", nargs="+", default=["soft_q", "grpo"])
    parser.add_argument("--model", type=yaml.safe_load, default={}, help="Config fields, as a YAML mapping.")
    parser.add_argument("--test-size", type=int, default=200)
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--output", type=Path, default=Path("results/lm_sodp/prompt_search"))
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hf_absa.models").setLevel(logging.DEBUG)

    commit, fields = records.describe_commit(), SMALL_SEARCH | args.model
    settings = Settings(name="", encoder="google-t5/t5-base", benchmark=args.benchmark, seed=args.seed)
    config, tokenizer = LmSodpConfig(**fields), AutoTokenizer.from_pretrained(settings.encoder)
    corpus, processor = Corpus(settings), LmSodpProcessor(config, tokenizer)
    [train_split], [validation_split] = corpus.labelled_sets()
    with tempfile.TemporaryDirectory() as temporary_directory:
        arguments = build_training_arguments(settings, Path(temporary_directory), 0)
        task_lm = TaskLm(config.task_lm, arguments.device, torch.bfloat16 if arguments.bf16 else torch.float32)
        reward = GapReward(task_lm, "polarity", dict(zip(POLARITIES, config.polarity_words, strict=True)))
        splits = train_split, validation_split, validation_split._replace(examples=corpus.test[0].examples)
        train, validation, test = (reward.build_inputs(processor.build_sentence_features(data)) for data in splits)
        test = reward.sample_inputs(test, args.test_size, random.Random(args.seed))
        baseline = reward(Policy(config, tokenizer).sample_uniform_prompts(20, args.seed), test)

        for algorithm in args.algorithms:
            start, config.algorithm = time.monotonic(), algorithm
            set_seed(args.seed)
            curve = search_prompts(config, Policy(config, tokenizer), reward, train, validation, arguments)
            best_point = select_best_point(curve)
            record = {
                "command": shlex.join(["python", *sys.argv]),
                "commit": commit,
                "hardware": records.describe_hardware() + ", bf16" * arguments.bf16,
                "minutes": round((time.monotonic() - start) / 60, 1),
                "benchmark": args.benchmark,
                "settings": fields,
                "selected": best_point,
                "test_inputs": {label: sum(item.label == label for item in test) for label in reward.labels},
                "learned_prompt": summarize_rewards(reward([best_point["prompts"]], test)),
                "random_prompts": summarize_rewards(baseline) | {"rewards": baseline.mean(1).tolist()},
            }
            print(algorithm, json.dumps(record, indent=2))
            args.output.mkdir(parents=True, exist_ok=True)
            text = json.dumps(record | {"curve": curve}, indent=2)
            (args.output / f"{algorithm}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
