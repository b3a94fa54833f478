"""Selection of the element orders to train on."""

import logging
import math
import random
from collections.abc import Sequence
from itertools import batched

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_absa.base.processing import Feature
from hf_absa.layers.padding import pad_inputs, pad_sequences
from hf_absa.models.lm_sodp.configuration import LmSodpConfig, list_orders
from hf_absa.models.lm_sodp.template import Template

logger = logging.getLogger(__name__)

_BATCH_SIZE = 16  # Limits the memory of the logits, which are `[batch, target tokens, vocabulary]`.


def select_orders(
    t5: PreTrainedModel, config: LmSodpConfig, task: str, sentences: Sequence[tuple[Template, Feature]], seed: int
) -> list[str]:
    """Return the orders of `task`, best first. `sentences` pairs each training feature with its dataset's template."""
    orders, generator = list_orders(task), random.Random(seed)
    if config.order_selection == "random":
        generator.shuffle(orders)
    elif config.order_selection == "rank":
        sample = generator.sample(sentences, min(config.ranking_size or len(sentences), len(sentences)))
        scores = score_orders(t5, orders, sample, config.order_score)
        orders.sort(key=lambda order: -scores[order])
        logger.info("Order scores for %s: %s", task, ", ".join(f"{order} {scores[order]:.2f}" for order in orders))
    return orders[: config.get_view_count(task)]


@torch.no_grad()
def score_orders(
    t5: PreTrainedModel, orders: Sequence[str], sentences: Sequence[tuple[Template, Feature]], metric: str
) -> dict[str, float]:
    """Score each order on the sentences without prompts, which are encoded once for all orders. Higher is better.

    By `metric`, the score is the mean of log p(target | sentence), the log of the mean of p, or the negative mean of
    the entropy summed over a target without markers.
    """
    has_markers = metric != "entropy"
    by_length = sorted(sentences, key=lambda pair: len(pair[0].encode_target(pair[1], orders[0], has_markers)))
    scores: dict[str, list[Tensor]] = {order: [] for order in orders}
    for batch in batched(by_length, _BATCH_SIZE):
        inputs = pad_inputs([feature for _, feature in batch], t5.config.pad_token_id, t5.device)
        encoder_outputs = t5.encoder(**inputs)
        for order in orders:
            targets = [template.encode_target(feature, order, has_markers) for template, feature in batch]
            labels = pad_sequences(targets, -100).to(t5.device)
            decoder_ids = t5.prepare_decoder_input_ids_from_labels(labels)
            output = t5(**inputs, encoder_outputs=encoder_outputs, decoder_input_ids=decoder_ids, use_cache=False)
            log_probs = output.logits.float().log_softmax(-1)
            terms = log_probs.gather(2, labels.clamp(min=0)[..., None]) if has_markers else log_probs.exp() * log_probs
            scores[order].append((terms.sum(2) * (labels >= 0)).sum(1))
    if metric == "probability":
        return {order: torch.cat(rows).logsumexp(0).item() - math.log(len(sentences)) for order, rows in scores.items()}
    return {order: torch.cat(rows).mean().item() for order, rows in scores.items()}
