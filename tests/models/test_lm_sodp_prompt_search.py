"""LM-SODP's prompt search: the rewards, the losses, and both algorithms through TRL."""

import math
import random
from collections import Counter
from statistics import fmean
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants
from methods import tiny_model
from methods.lm_sodp import save_search_models
from samples import EXAMPLES
from transformers import TrainingArguments

from hf_absa.base.processing import LabelledDataset
from hf_absa.models.lm_sodp.prompt_search.extraction import (
    ExtractionReward,
    TaggingInput,
    compute_tag_accuracy,
    decode_pairs,
    decode_tags,
    encode_tags,
)
from hf_absa.models.lm_sodp.prompt_search.policy import Policy
from hf_absa.models.lm_sodp.prompt_search.reward_models import TaskLm
from hf_absa.models.lm_sodp.prompt_search.rewards import (
    GapReward,
    LabelInput,
    Reward,
    compute_gap_reward,
    normalize_rewards,
)
from hf_absa.models.lm_sodp.template import verbalize_category
from hf_absa.schema import TERMS, Span, WordTuple

pytest.importorskip("trl")
from hf_absa.models.lm_sodp.prompt_search import soft_q
from hf_absa.models.lm_sodp.prompt_search.search import search_prompts, select_best_point

CPU = torch.device("cpu")
SMALL_SEARCH = {
    "prompt_length": 2,
    "policy_size": 32,
    "search_steps": 2,
    "search_prompts": 8,
    "search_learning_rate": 3e-3,
}


@pytest.fixture(scope="module")
def build_processor(tiny_encoder):
    return lambda **settings: tiny_model(
        "lm_sodp", tiny_encoder, **save_search_models(tiny_encoder) | SMALL_SEARCH | settings
    )[1]


@pytest.fixture(scope="module")
def task_lm(tiny_encoder):
    return TaskLm(save_search_models(tiny_encoder)["task_lm"], CPU)


class WordCountReward(Reward):
    """The number of occurrences of "soup" in the prompt, plus an offset that depends on the input."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __call__(self, prompts, inputs):
        self.calls.append((prompts, inputs))
        return super().__call__(prompts, inputs)

    def build_inputs(self, sentences):
        return sentences

    def compute_rewards(self, pairs):
        return [float(prompts[0].count("soup") + item) for prompts, item in pairs]


def run_search(processor, directory):
    torch.manual_seed(0)
    policy, reward = Policy(processor.config, processor.tokenizer), WordCountReward()
    arguments = TrainingArguments(str(directory), use_cpu=True)
    return policy, reward, search_prompts(processor.config, policy, reward, range(20), [0] * 5, arguments)


def test_gap_reward_matches_worked_example():
    scores = torch.tensor([[0.7, 0.2, 0.1], [0.7, 0.2, 0.1]]).log() + 3
    assert compute_gap_reward(scores, torch.tensor([0, 2])).tolist() == pytest.approx([200 * 0.5, 180 * -0.6], abs=1e-3)


def test_normalize_rewards_standardizes_each_input():
    rewards = torch.tensor([[1.0, 300.0, 7.0], [3.0, 500.0, 7.0]])
    assert normalize_rewards(rewards).tolist() == pytest.approx([-5 * 2 / 3, 5 * 2 / 3], abs=1e-3)


def test_soft_q_loss_matches_worked_example():
    q_values = torch.tensor([[[1.0, 3.0], [1.0, 1.0]]]).log()
    target = torch.tensor([[[1.0, 1.0], [2.0, 6.0]]]).log()
    # The symbols are those of the docstring of `compute_soft_q_loss`.
    (a1, a2), (w1, w2), r = (math.log(3 / 4), math.log(1 / 2)), (math.log(2), math.log(8)), 0.5
    expected = ((a1 - (w2 - w1)) ** 2 + 2 * (a2 - (r - w2)) ** 2 + (a1 + a2 - (r - w1)) ** 2) / 2
    loss = soft_q.compute_soft_q_loss(q_values, target, torch.tensor([[1, 0]]), torch.tensor([r]))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("algorithm", ["soft_q", "grpo"])
def test_search_increases_reward_and_trains_only_mlp(build_processor, algorithm, tmp_path, monkeypatch):
    processor = build_processor(algorithm=algorithm, search_steps=60, search_prompts=16)
    policy, reward, curve = run_search(processor, tmp_path)
    best_point = select_best_point(curve)
    assert (best_point["prompts"], best_point["dev_reward"]) == (("soup soup",), 2)
    counts = [prompt.count("soup") for prompts, _ in reward.calls if len(prompts) > 1 for (prompt,) in prompts]
    assert fmean(counts[:32]) < 0.5 < 1 < fmean(counts[-160:])
    initial_weights = Policy(processor.config, processor.tokenizer).model.state_dict()
    changed = [
        name for name, value in policy.model.state_dict().items() if not torch.equal(value, initial_weights[name])
    ]
    assert changed and all(name.startswith("transformer.ln_f.1.") for name in changed)
    assert not any(set("[é\n") & set(prompt) for prompts, _ in reward.calls for (prompt,) in prompts)


@pytest.mark.parametrize("algorithm", ["soft_q", "grpo"])
def test_search_disables_telemetry_while_creating_trainer(build_processor, algorithm, tmp_path, monkeypatch):
    flags = []
    monkeypatch.setattr(
        "trl.trainer.base_trainer.send_telemetry", lambda **_: flags.append(constants.HF_HUB_DISABLE_TELEMETRY)
    )
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.delenv("CI", raising=False)
    run_search(build_processor(algorithm=algorithm, search_steps=1), tmp_path)
    assert (flags, constants.HF_HUB_DISABLE_TELEMETRY) == ([True], False)


def test_soft_q_loss_receives_reward_of_each_prompt(build_processor, tmp_path, monkeypatch):
    calls, compute_loss = [], soft_q.compute_soft_q_loss
    monkeypatch.setattr(soft_q, "compute_soft_q_loss", lambda *args: calls.append(args[2:]) or compute_loss(*args))
    policy, reward, _ = run_search(build_processor(search_steps=1, search_prompts=32), tmp_path)
    [(actions, rewards)] = calls
    expected = normalize_rewards(reward(list(map(policy.decode_prompts, actions.tolist())), [0]))
    assert expected.std() > 0
    torch.testing.assert_close(rewards, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("rate", [0.0, 1.0])
def test_target_network_follows_target_rate(build_processor, rate, tmp_path, monkeypatch):
    is_equal, compute_loss = [], soft_q.compute_soft_q_loss
    monkeypatch.setattr(
        soft_q, "compute_soft_q_loss", lambda *args: is_equal.append(args[0].equal(args[1])) or compute_loss(*args)
    )
    run_search(build_processor(target_rate=rate), tmp_path)
    assert is_equal == [True, rate == 1]


def test_search_uses_configured_sizes(build_processor, tmp_path):
    sizes = {"search_steps": 5, "search_prompts": 4, "search_inputs": 3, "search_eval_steps": 2, "search_dev_size": 2}
    policy, reward, curve = run_search(
        build_processor(**sizes, prompt_length=3, policy_size=7, search_top_k=1), tmp_path
    )
    assert [point["step"] for point in curve] == [2, 4, 5]
    assert Counter((len(prompts), len(inputs)) for prompts, inputs in reward.calls) == {(4, 3): 5, (1, 2): 3}
    assert all(len(set(prompts)) == 1 and len(prompts[0][0].split()) == 3 for prompts, _ in reward.calls)
    assert policy.mlp[0].out_features == 7


def test_policy_bans_tokens_that_t5_cannot_represent(build_processor):
    processor = build_processor()
    policy = Policy(processor.config, processor.tokenizer, num_prompts=2)
    assert set(policy.tokenizer.convert_ids_to_tokens(policy.banned_ids)) == {"<|endoftext|>", "Ġ[", "Ġ<", "Ċ", "Ã"}
    assert [len(prompt.split()) for prompt in policy.sample_uniform_prompts(1, seed=0)[0]] == [2, 2]


def test_gap_reward_matches_reference_implementation(task_lm):
    reward = GapReward(
        task_lm, "category", {name: verbalize_category(name) for name in ("SOUP#GOOD", "room", "soup good")}
    )
    items = [LabelInput(("The", "soup"), "soup good"), LabelInput(("An", "average", "room", "room"), "room")]
    expected = []
    for item in items:
        inputs = task_lm.tokenizer(f"{' '.join(item.words)} is kind [MASK]", return_tensors="pt")
        log_probs = task_lm.model(**inputs).logits[0, -2].log_softmax(0)
        soup, good, room = log_probs[task_lm.tokenizer.convert_tokens_to_ids(["soup", "good", "room"])]
        expected.append(torch.stack([(soup + good) / 2, room]))
    expected_rewards = compute_gap_reward(torch.stack(expected), torch.tensor([0, 1]))
    torch.testing.assert_close(reward([("is kind",)], items)[0], expected_rewards, atol=1e-3, rtol=0)
    reward.compute_rewards = None  # The second call must read the cache.
    torch.testing.assert_close(reward([("is kind",)] * 2, items)[1], expected_rewards, atol=1e-3, rtol=0)
    assert task_lm.tokenizer.mask_token_id not in task_lm.encode_text("[MASK]")


def test_gap_reward_appends_aspect_and_balances_labels(build_processor, task_lm):
    reward = GapReward(task_lm, "polarity", {"positive": "good", "negative": "weak", "neutral": "average"})
    inputs = reward.build_inputs(build_processor().build_sentence_features(LabelledDataset("toy", "aste", EXAMPLES)))
    assert inputs[0] == (("The", "screen", "is", "sharp", ".", "screen"), "good")
    for seed in range(5):
        assert {item.label for item in reward.sample_inputs(inputs, 3, random.Random(seed))} == {
            "good",
            "weak",
            "average",
        }


def test_task_lm_requires_masked_lm_head(tiny_encoder):
    with pytest.raises(OSError, match="must be a masked LM"):
        TaskLm(str(tiny_encoder), CPU)


def test_tags_round_trip_and_score():
    spans = [Span(0, 1), Span(1, 3), Span(5, 9)]
    assert decode_tags(encode_tags([*spans, Span(6, 7)], 10)) == spans
    assert decode_tags("IEBOB") == []
    assert [compute_tag_accuracy(*pair) for pair in (("OOOO", "OSOO"), ("OO", "OO"), ("SSOO", "OSOO"))] == [0, 1, 0.5]


def test_decode_pairs_links_nearest_terms():
    pairs = decode_pairs("SOOOOOOOOOS", "OOSOSOOOOSO")
    assert {(aspect.start, opinion.start) for aspect, opinion in pairs} == {(0, 2), (0, 4), (10, 9)}


def test_pair_f1_is_one_without_gold_or_predicted_pairs():
    reward = ExtractionReward(None, SimpleNamespace(reward_weights=(0, 1, 0), aspect_weight=0.5))
    assert reward.score_tags(TaggingInput(("We", "left"), (), TERMS), ["OO", "OO"]) == 1


@pytest.mark.parametrize(
    ("weights", "aspect_weight", "expected"),
    [
        ((1, 0, 0), 1, 1),
        ((1, 0, 0), 0, 0.5),
        ((0, 1, 0), 0, 2 / 3),
        ((0, 0, 1), 0, 0.8),
        ((0.4, 0.4, 0.2), 0.5, 0.7267),
    ],
)
def test_extraction_reward_matches_worked_example(weights, aspect_weight, expected):
    words, soup = ("soup", "hot", "but", "weak"), Span(0, 1)
    labels = (WordTuple(soup, Span(1, 2), "positive"), WordTuple(soup, Span(3, 4), "negative"))
    reward = ExtractionReward(None, SimpleNamespace(reward_weights=weights, aspect_weight=aspect_weight))
    reward.classifier, reward._probabilities = True, {(words, soup, Span(3, 4)): {"positive": 0.1, "negative": 0.8}}
    assert reward.score_tags(TaggingInput(words, labels, TERMS), ["SOOO", "OOOS"]) == pytest.approx(expected, abs=1e-4)
    assert reward.score_tags(TaggingInput(words, labels, ("aspect",)), ["SSOO"]) == 0.5


def test_extraction_reward_fits_taggers_and_classifier(build_processor, task_lm, monkeypatch):
    monkeypatch.setattr("hf_absa.models.lm_sodp.prompt_search.reward_models._CLASSIFIER_LEARNING_RATE", 1e-2)
    rewards = []
    for epochs in (1, 60):
        processor = build_processor(classifier_epochs=epochs)
        reward = ExtractionReward(task_lm, processor.config)
        sentences = processor.build_sentence_features(LabelledDataset("toy", "aste", EXAMPLES[:5]))
        inputs = reward.build_inputs(sentences)
        reward.fit(inputs, [("is", "is")] * len(inputs))
        rewards.append(reward([("is", "is")], inputs).mean())
    assert 0.8 < rewards[0] < 0.9 < rewards[1] <= 1
