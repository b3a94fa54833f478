"""LM-SODP's config."""

from itertools import permutations
from typing import Any

from transformers import AutoConfig
from transformers.configuration_utils import SubConfigSpec

from hf_absa.base import fields
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.fields import Number, Numbers, Strings, strict_config
from hf_absa.errors import InvalidValueError
from hf_absa.schema import TASKS

#: An order is written with these letters, such as "OAS".
ELEMENTS = {"A": "aspect", "O": "opinion", "C": "category", "S": "polarity"}


def list_orders(task: str) -> list[str]:
    """Return every order of the task's elements. The first is the heuristic order, which is that of `ELEMENTS`."""
    letters = [letter for letter, element in ELEMENTS.items() if element in TASKS[task].elements]
    return ["".join(order) for order in permutations(letters)]


@strict_config
class LmSodpConfig(AbsaConfig):
    """Settings of LM-SODP, in addition to those of `AbsaConfig`. `encoder_config` is that of a full T5.

    Args:
        prompts: The text after each marker in the input: `"learned"` tokens, a `"manual"` instruction, or `"none"`.
        learned_prompts: The text for each element. A recipe searches for those that are not given.
        manual_prompts: The instruction for each element, in which `{null}` is the implicit opinion's word and
            `{categories}` the category list. A recipe sets those that are not given to the paper's.
        num_views: The number of orders to train on and vote over. By default 15 for quads and 5 for triples.
        order_selection: `"rank"` selects the orders that the pretrained model scores highest, `"random"` samples them,
            and `"heuristic"` selects the heuristic order and its nearest permutations.
        order_score: The ranking criterion: the mean `"log_probability"` or `"probability"` of its targets, or the
            decoder's `"entropy"` on them without markers.
        ranking_size: Rank on at most this many training sentences.
        orders: Each task's orders, best first. A recipe selects them unless they are given.
        markers: The strings that precede the aspect, opinion, category and polarity.
        separator: The string between tuples.
        polarity_words: The target words for positive, negative and neutral.
        implicit_words: The target words for an implicit aspect and an implicit opinion.
        lowercase: Lower-case the inputs and targets.
        multi_task: Start each input with the names of its task and dataset.
        datasets: The `task`, `categories` and `implicit_terms` of each training dataset. A recipe sets it.
        min_vote_share: The fraction of the views that must predict a tuple.
        vote_fallback: If no tuple passes the vote, return the tuples of the best-ranked view.
        max_target_length: A view stops after this many tokens, with a warning. Training targets are not truncated.

    Prompt search:
        algorithm: The paper's `"soft_q"` learning, or `"grpo"`.
        policy_lm, task_lm, classifier_lm: The frozen GPT-2 that generates prompts, the frozen masked LM that is
            prompted, and the encoder that is fine-tuned to classify a pair's polarity for the extraction reward.
        prompt_length: The number of generated tokens per prompt.
        policy_size: The inner width of the policy's MLP.
        search_steps, search_prompts, search_inputs: The steps of one search, and the prompts and inputs in a step.
        search_top_k: Prompts are sampled from this many top-scoring tokens.
        search_learning_rate: The learning rate of the policy's MLP.
        search_eval_steps, search_dev_size: The evaluation interval in steps, and the maximum number of inputs for it.
        target_rate: The per-step update rate of soft Q-learning's target network.
        reward_weights: The weights of the token, pair and sentiment rewards (the paper's alpha, beta and gamma).
        aspect_weight: The aspect tagger's weight in the token reward (lambda).
        classifier_epochs: The number of fine-tuning epochs of `classifier_lm`.
    """

    model_type = "lm_sodp"
    sub_configs_defaults = {"encoder_config": SubConfigSpec(config_class=AutoConfig, model_type="t5")}  # noqa: RUF012
    supported_tasks = ("aste", "tasd", "asqp", "acos")

    window_size: int = 128
    prompts: str = fields.make_choice_field("learned", ("learned", "manual", "none"))
    learned_prompts: dict[str, str] | None = None
    manual_prompts: dict[str, str] | None = None
    num_views: int | None = None
    order_selection: str = fields.make_choice_field("rank", ("rank", "random", "heuristic"))
    order_score: str = fields.make_choice_field("log_probability", ("log_probability", "probability", "entropy"))
    ranking_size: int | None = fields.make_positive_field(None)
    orders: dict[str, list[str]] | None = None
    markers: Strings = ("[A]", "[O]", "[C]", "[S]")
    separator: str = "[SSEP]"
    polarity_words: Strings = ("great", "terrible", "neutral")
    implicit_words: Strings = ("it", "null")
    lowercase: bool = True
    multi_task: bool = False
    datasets: dict[str, dict[str, Any]] | None = None
    min_vote_share: Number = fields.make_field(0.5, "above 0 and at most 1", lambda value: 0 < value <= 1)
    vote_fallback: bool = True
    max_target_length: int = fields.make_positive_field(512)

    algorithm: str = fields.make_choice_field("soft_q", ("soft_q", "grpo"))
    policy_lm: str = "distilbert/distilgpt2"
    task_lm: str = "FacebookAI/roberta-large"
    classifier_lm: str = "FacebookAI/roberta-base"
    prompt_length: int = fields.make_positive_field(5)
    policy_size: int = fields.make_positive_field(2048)
    search_steps: int = fields.make_positive_field(12_000)
    search_prompts: int = fields.make_bounded_field(16, minimum=2)
    search_inputs: int = fields.make_positive_field(16)
    search_top_k: int = fields.make_positive_field(256)
    search_learning_rate: Number = fields.make_positive_field(5e-5)
    search_eval_steps: int = fields.make_positive_field(10)
    search_dev_size: int | None = fields.make_positive_field(None)
    target_rate: Number = fields.make_fraction_field(0.001)
    reward_weights: Numbers = fields.make_field(
        (0.4, 0.4, 0.2),
        "three non-negative weights",
        lambda values: len(values) == 3 and min(values) >= 0 < sum(values),
    )
    aspect_weight: Number = fields.make_fraction_field(0.5)
    classifier_epochs: int = fields.make_positive_field(3)

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if (model_type := self.encoder_config.model_type) != "t5":
            raise InvalidValueError(f"LM-SODP needs a T5, such as google-t5/t5-base, not a {model_type}.")
        for name, count in (("markers", 4), ("polarity_words", 3), ("implicit_words", 2)):
            words = getattr(self, name)
            if not len(words) == len({word for word in words if word.strip()}) == count:
                raise fields.make_field_error(name, f"a list of {count} distinct non-blank strings", words)
        if not self.separator.strip() or self.separator in self.markers:
            raise fields.make_field_error("separator", "non-blank and different from `markers`", self.separator)
        for name in ("learned_prompts", "manual_prompts"):
            if not set(getattr(self, name) or ()) <= set(ELEMENTS.values()):
                raise fields.make_field_error(name, "keyed by element name", getattr(self, name))
        for task, orders in (self.orders or {}).items():
            if task not in self.tasks or not 0 < len(orders) == len(set(orders) & set(list_orders(task))):
                raise fields.make_field_error("orders", "distinct orders per task, like {aste: [AOS]}", self.orders)
        max_views = min(len((self.orders or {}).get(task) or list_orders(task)) for task in self.tasks)
        if self.num_views is not None and not 1 <= self.num_views <= max_views:
            raise fields.make_field_error("num_views", f"from 1 to {max_views}", self.num_views)

    def get_view_count(self, task: str) -> int:
        """Return the number of orders to select for `task`."""
        return self.num_views or (15 if len(TASKS[task].elements) == 4 else 5)

    def get_orders(self, task: str) -> list[str]:
        """Return the task's orders, best first."""
        if orders := (self.orders or {}).get(task):
            return orders[: self.num_views]
        if self.order_selection != "heuristic":
            raise InvalidValueError(f"No orders have been selected for {task}. Train with the recipe, or set `orders`.")
        return list_orders(task)[: self.get_view_count(task)]
