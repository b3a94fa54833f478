"""The teacher-forced loss: the step losses, the consistency loss between the directions, and the prior loss."""

import math
from collections import Counter
from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional as F

from hf_absa.models.daster.layers import MASKED_LOGIT
from hf_absa.models.daster.query_scorer import Memory, QueryScorer
from hf_absa.models.daster.steps import Step, Triplet, build_directions
from hf_absa.schema import Span


def compute_pointer_loss(logits: Tensor, is_gold: Tensor) -> Tensor:
    """Return log(1 + Σ_other e^logit) + log(1 + Σ_gold e^-logit) for each row of `[num_queries, num_spans]`."""
    negatives, positives = logits.masked_fill(is_gold, MASKED_LOGIT), (-logits).masked_fill(~is_gold, MASKED_LOGIT)
    return F.softplus(negatives.logsumexp(-1)) + F.softplus(positives.logsumexp(-1))


def compute_symmetric_kl(p: Tensor, q: Tensor) -> Tensor:
    """Return ½[KL(p ‖ q) + KL(q ‖ p)] between Bernoulli variables."""
    p, q = (probability.float().clamp(1e-6, 1 - 1e-6) for probability in (p, q))
    return (p - q) * (p.logit() - q.logit()) / 2


def combine_gold_terms(gold: Collection[Triplet]) -> set[Triplet]:
    """Pair each gold aspect and its polarity with every gold opinion of its sentence."""
    return {a._replace(opinion=b.opinion) for a in gold for b in gold if a.sentence_index == b.sentence_index}


def compute_loss(scorer: QueryScorer, memories: list[set[Triplet]], gold: set[Triplet]) -> Tensor:
    """Return the loss, summed over rounds and averaged over sentences. `memories[0]` is the prior."""
    config, batch_size = scorer.config, len(scorer.word_mask)
    directions = build_directions(config)
    kl_support = combine_gold_terms(gold) if len(directions) == 2 and config.consistency_weight else set()
    prior_targets = memories[0] if config.prior_loss == "all" else memories[0] & gold
    triplets = sorted(gold | kl_support | prior_targets)
    if not triplets:  # Only the first steps have queries.
        directions = [steps[:1] for steps in directions]
    queries = {
        step: sorted(set(map(step.make_query, triplets))) if step.given else list(map(Triplet, range(batch_size)))
        for steps in directions
        for step in steps
    }
    scorer.prefetch_states([triplet for memory in memories for triplet in sorted(memory)], queries)

    support_sizes = Counter(triplet.sentence_index for triplet in kl_support)
    weights = [1 / support_sizes[triplet.sentence_index] if triplet in kl_support else 0 for triplet in triplets]
    kl_weights = torch.tensor(weights, device=scorer.device)
    prior_indices = [index for index, triplet in enumerate(triplets) if triplet in prior_targets]
    losses: list[Tensor] = []
    for round_index, memory in enumerate(map(scorer.encode_memory, memories)):
        direction_results = []
        for steps in directions:
            results = [_score_step(scorer, memory, step, queries[step], triplets, gold) for step in steps]
            step_losses, step_log_probabilities = zip(*results, strict=True)
            losses.extend(step_losses)
            direction_results.append(torch.stack(step_log_probabilities).sum(0))
        log_probabilities = torch.stack(direction_results)
        if kl_support:
            divergences = compute_symmetric_kl(*log_probabilities.exp())
            losses.append(config.consistency_weight * (kl_weights * divergences).sum())
        if round_index == 0:
            log_mean_probabilities = log_probabilities.logsumexp(0) - math.log(len(directions))
            losses.append(-config.prior_loss_weight * log_mean_probabilities[prior_indices].sum())
    return torch.stack(losses).sum() / batch_size


def _score_step(
    scorer: QueryScorer, memory: Memory, step: Step, queries: list[Triplet], triplets: list[Triplet], gold: set[Triplet]
) -> tuple[Tensor, Tensor]:
    """Return the loss of `step` on `gold`, and the log-probability of its target element in each of `triplets`."""
    logits = scorer.score_queries(memory, step, queries).flatten(1)
    query_rows, num_words = {query: row for row, query in enumerate(queries)}, scorer.word_mask.shape[1]
    answers = [getattr(triplet, step.target) for triplet in triplets]
    cells = [answer.start * num_words + answer.end - 1 if isinstance(answer, Span) else answer for answer in answers]
    triplet_rows = [query_rows[step.make_query(triplet)] for triplet in triplets]
    rows, columns = torch.tensor([triplet_rows, cells], dtype=torch.long, device=logits.device)
    gold_indices = [index for index, triplet in enumerate(triplets) if triplet in gold]
    is_gold = torch.zeros_like(logits, dtype=torch.bool)
    is_gold[rows[gold_indices], columns[gold_indices]] = True
    if step.target == "polarity":
        log_probabilities = logits.log_softmax(-1)
        return -log_probabilities[is_gold].sum(), log_probabilities[rows, columns]
    # A first step also trains on sentences without triplets. A later step trains on gold queries only.
    losses = compute_pointer_loss(logits, is_gold)
    return (losses[is_gold.any(-1)] if step.given else losses).sum(), F.logsigmoid(logits[rows, columns])
