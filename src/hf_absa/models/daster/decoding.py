"""Decoding without labels: both directions, their intersection, and the confidence rounds."""

from collections import defaultdict
from collections.abc import Collection

from hf_absa.models.daster.query_scorer import Memory, QueryScorer
from hf_absa.models.daster.steps import Step, Triplet, build_directions
from hf_absa.schema import Span

#: Complete or partial triplets, with their probabilities.
TripletScores = dict[Triplet, float]


def run_rounds(
    scorer: QueryScorer, prior: set[Triplet], num_rounds: int, confident_only: bool = False
) -> tuple[TripletScores, list[set[Triplet]]]:
    """Return the confident triplets plus the last round's others, and the memories: `prior`, then one per round.

    A sentence is skipped once its memory is unchanged, because its next round would give the same result.
    `confident_only` prunes the partial triplets that cannot reach `confidence_threshold`.
    """
    threshold, num_directions = float(scorer.config.confidence_threshold), len(scorer.config.directions)
    # Below this score in one direction, the mean is below the threshold even if the other direction scores 1.
    min_score = num_directions * threshold - (num_directions - 1) if confident_only else 0
    active = set(range(len(scorer.word_mask)))
    memories, confident, latest = [prior], TripletScores(), TripletScores()
    for _ in range(num_rounds):
        if active:
            memory = scorer.encode_memory(triplet for triplet in memories[-1] if triplet.sentence_index in active)
            scores = _decode_round(scorer, memory, active, min_score)
            latest = {triplet: latest[triplet] for triplet in latest if triplet.sentence_index not in active} | scores
            confident |= {key: score for key, score in scores.items() if score >= confident.get(key, threshold)}
        memories.append(set(confident))
        active = {triplet.sentence_index for triplet in memories[-1] ^ memories[-2]}
    return latest | confident, memories


def resolve_conflicts(scores: TripletScores, allow_overlaps: bool) -> TripletScores:
    """Drop a triplet if a higher-scoring one has the same terms or, without `allow_overlaps`, overlaps both terms."""
    selected: TripletScores = {}
    pairs_by_sentence: dict[int, list[tuple[Span, Span]]] = defaultdict(list)
    for triplet in sorted(scores, key=lambda triplet: (-scores[triplet], triplet)):
        sentence_index, aspect, opinion, _ = triplet
        assert aspect and opinion
        pairs = pairs_by_sentence[sentence_index]
        overlaps = (aspect.overlaps(pair[0]) and opinion.overlaps(pair[1]) for pair in pairs)
        if (aspect, opinion) not in pairs and (allow_overlaps or not any(overlaps)):
            pairs.append((aspect, opinion))
            selected[triplet] = scores[triplet]
    return selected


def _decode_round(scorer: QueryScorer, memory: Memory, active: Collection[int], min_score: float) -> TripletScores:
    """Return the triplets that every direction predicts, skipping queries that cannot be in that intersection."""
    directions = build_directions(scorer.config)
    first_results = []
    for steps in directions:
        first_results.append(_run_step(scorer, memory, steps[0], {Triplet(i): 1.0 for i in sorted(active)}, min_score))
        active = {query.sentence_index for query in first_results[-1]}

    intersection: list[Triplet] = []
    results: list[TripletScores] = []
    for steps, scores in zip(directions, first_results, strict=True):
        scores = {query: score for query, score in scores.items() if query.sentence_index in active}
        for step in steps[1:]:
            if results:
                candidates = set(map(step.make_query, intersection))
                scores = {query: score for query, score in scores.items() if query in candidates}
            scores = _run_step(scorer, memory, step, scores, min_score)
        results.append(scores)
        intersection = [triplet for triplet in scores if triplet in results[0]]
    return {triplet: sum(result[triplet] for result in results) / len(results) for triplet in intersection}


def _run_step(
    scorer: QueryScorer, memory: Memory, step: Step, scores: TripletScores, min_score: float
) -> TripletScores:
    """Extend each partial triplet in `scores` with every answer of `step`, and multiply their probabilities."""
    if not scores:
        return {}
    queries = list(scores)
    logits = scorer.score_queries(memory, step, queries)
    if step.target == "polarity":
        probabilities, answers = (values.tolist() for values in logits.softmax(-1).max(-1))
    else:
        # An untrained pointer predicts half of all spans, so a query is limited to one span per word.
        num_words = logits.shape[1]
        top_logits, cells = logits.flatten(1).topk(num_words)
        word_mask = scorer.word_mask[[query.sentence_index for query in queries]]
        is_span = (top_logits > scorer.config.span_threshold) & word_mask
        queries = [queries[row] for row in is_span.nonzero()[:, 0].tolist()]
        answers = [Span(cell // num_words, cell % num_words + 1) for cell in cells[is_span].tolist()]
        probabilities = top_logits[is_span].sigmoid().tolist()
    return {
        step.extend_query(query, answer): score
        for query, answer, probability in zip(queries, answers, probabilities, strict=True)
        if (score := scores[query] * probability) >= min_score
    }
