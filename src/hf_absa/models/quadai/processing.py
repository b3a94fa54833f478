"""QuadAI's training features, its predictions, and the config fields that are fitted after training."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_absa.base.aspect_processing import AspectPrediction, AspectProcessor
from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import AnnotationScheme, Feature, LabelledDataset, batch_by_length
from hf_absa.errors import InvalidValueError
from hf_absa.layers.padding import pad_inputs
from hf_absa.llm.base import LanguageModel
from hf_absa.llm.loading import load_language_model
from hf_absa.llm.prompts import PromptEncoder
from hf_absa.models.quadai import ensemble
from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.models.quadai.example_filtering import filter_pool
from hf_absa.models.quadai.in_context import InContextPredictor, PoolExample
from hf_absa.schema import DIMENSIONS, Example, Span
from hf_absa.text.aspect_queries import Query
from hf_absa.text.words import split_words

# The maximum number of special tokens and aspect brackets in a text-aspect pair.
_PAIR_OVERHEAD = 8


class QuadAiProcessor(AspectProcessor):
    """`llm_override` is the caller's language model, which takes precedence over `config.llm`."""

    config: QuadAiConfig
    llm_override: str | LanguageModel | None = None

    @cached_property
    def _llm_predictor(self) -> InContextPredictor:
        llm = load_language_model(self.llm_override, self.config.llm, dtype=self.config.llm_dtype, device=self.device)
        return InContextPredictor(self.config, llm, self.counts, self.device)

    @cached_property
    def _separator_ids(self) -> list[int]:
        pair = self.tokenizer("a", "a", return_special_tokens_mask=True)
        special_ids = list(compress(pair["input_ids"], pair["special_tokens_mask"]))
        return special_ids[len(self.subword_encoder.prefix) : len(special_ids) - len(self.subword_encoder.suffix)]

    @cached_property
    def _prompt_encoder(self) -> PromptEncoder:
        return PromptEncoder(self.tokenizer, chat=False)

    def _encode_text(self, text: str) -> list[int]:
        encoder = self.subword_encoder
        if self.config.normalize_text:
            ids, _ = encoder.encode([text[start:end].lower() for start, end in split_words(text, Span(0, len(text)))])
        else:
            ids = self._prompt_encoder(text)
        return ids[len(encoder.prefix) : len(ids) - len(encoder.suffix)]

    def count_tokens(self, word: str) -> int:
        return super().count_tokens(word.lower() if self.config.normalize_text else word)

    def get_window_size(self, aspect: str | None) -> int:
        return self.config.window_size - _PAIR_OVERHEAD - len(self._encode_text(aspect or self.config.implicit_aspect))

    def featurize(self, query: Query) -> Feature:
        text, aspect = query.mark_aspect(self.config.mark_aspect)
        text_ids, aspect_ids = self._encode_text(text), self._encode_text(aspect or self.config.implicit_aspect)
        ids = [*self.subword_encoder.prefix, *text_ids, *self._separator_ids, *aspect_ids, *self.subword_encoder.suffix]
        return {"input_ids": ids, "query": query}

    def _collect_labels(self, examples: Sequence[Example], keep_implicit: bool) -> dict[Query, list[float]]:
        """Return each query's valence and arousal, averaged over the opinions of its aspect."""
        points = defaultdict(list)
        for query, item in self.build_labelled_queries(examples):
            if query.aspect or keep_implicit:
                points[query].append([item[name] for name in DIMENSIONS])
        return {query: np.mean(values, axis=0).tolist() for query, values in points.items()}

    def build_training_features(
        self, examples: Sequence[Example], annotation_scheme: AnnotationScheme
    ) -> list[Feature]:
        labels = self._collect_labels(examples, self.config.keep_implicit)
        return [self.featurize(query) | {"labels": point} for query, point in labels.items()]

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        return super().collate(features) | {"labels": torch.tensor([feature["labels"] for feature in features])}

    def learn_config(
        self, model: AbsaModel, train: Sequence[LabelledDataset], validation: Sequence[LabelledDataset], arguments: Any
    ) -> dict[str, Any]:
        """Compute `label_means`, the regression head's offset, unless the weights were already trained with one."""
        if self.config.training_run:
            return {}
        labels = self._collect_labels([row for data in train for row in data.examples], self.config.keep_implicit)
        return {"label_means": np.mean(list(labels.values()), axis=0).tolist()}

    def finish_config(
        self, model: AbsaModel, train: Sequence[LabelledDataset], validation: Sequence[LabelledDataset], arguments: Any
    ) -> dict[str, Any]:
        """Fit the head weight, the example pool and the combiner. `dev_report` scores every alternative."""
        config = self.config
        if not validation:
            if config.members == ["encoder"] or config.combination:
                return {}
            raise InvalidValueError("Fitting an ensemble requires validation data. Set `validation`.")
        labels = self._collect_labels([row for data in validation for row in data.examples], keep_implicit=True)
        queries, texts, gold = list(labels), [query.text for query in labels], np.array(list(labels.values()))
        outputs: dict[str, np.ndarray] = {}
        scores: dict[str, dict[str, float]] = {}
        fields: dict[str, Any] = {"dev_report": {"scores": scores}, "combination": None}
        if "encoder" in config.members:
            heads, grid = self._run_heads(model, queries), config.regression_weight_grid or [config.regression_weight]
            mixes = {weight: ensemble.mix_heads(heads, weight) for weight in (*grid, 0, 1)}
            trials = {weight: ensemble.score_points(points, gold) for weight, points in mixes.items()}
            weight = min(grid, key=lambda weight: trials[weight]["rmse_va"])
            fields["regression_weight"] = fields["dev_report"]["regression_weight"] = weight
            outputs["encoder"] = mixes[weight]
            scores |= {"regression": trials[1], "bins": trials[0], "hybrid": trials[weight]}
        if "llm" in config.members:
            counts: Counter[str] = Counter()
            llm = load_language_model(None, config.llm, dtype=config.llm_dtype)
            judges = [load_language_model(name, dtype=config.llm_dtype) for name in config.judges]
            pool = self._sample_pool(train, arguments.seed)
            pool = filter_pool(config, pool, judges or [llm], counts) if config.clean_pool else pool
            fields["example_pool"] = config.example_pool = list(map(list, pool))
            outputs["llm"], _ = InContextPredictor(config, llm, counts).predict_points(queries)
            scores["llm"], fields["dev_report"]["counts"] = ensemble.score_points(outputs["llm"], gold), dict(counts)
            fields |= {"llm": llm.name, "judges": [judge.name for judge in judges]}
            fields["pool_sources"] = [data.name for data in train]
        if config.members != ["encoder"] or config.combiner == "ridge":
            stacked_outputs = np.array([outputs[name] for name in config.members])
            scores |= ensemble.score_combiners(config, stacked_outputs, gold, texts)
            features = ensemble.build_features(stacked_outputs, texts, config.use_vader)
            fields["combination"] = ensemble.fit_combiner(config.combiner, features, gold).tolist()
        return fields

    def _sample_pool(self, train: Sequence[LabelledDataset], seed: int) -> list[PoolExample]:
        if self.config.example_selection == "none":
            return []
        labels = self._collect_labels([row for data in train for row in data.examples], self.config.keep_implicit)
        rows = ((*query.mark_aspect(), point) for query, point in labels.items())
        pool = [PoolExample(text, aspect or self.config.implicit_aspect, *point) for text, aspect, point in rows]
        pool_size = self.config.pool_size or len(pool)
        return random.Random(seed).sample(pool, pool_size) if len(pool) > pool_size else pool

    @torch.no_grad()
    def _run_heads(self, model: AbsaModel, queries: Sequence[Query], batch_size: int | None = None) -> np.ndarray:
        """Return `[queries, 2, 2]`: the valence and arousal of the regression head, then of the classification head."""
        outputs: dict[Query, Any] = {}
        for batch in batch_by_length(map(self.featurize, queries), model.device.type, batch_size):
            output = model(**pad_inputs(batch, self.pad_token_id, model.device))
            values = torch.stack([output.regression, output.expectation], dim=1).tolist()
            outputs.update(zip((feature["query"] for feature in batch), values, strict=True))
        return np.array([outputs[query] for query in queries])

    def judge(
        self, model: AbsaModel, queries: Sequence[Query], batch_size: int | None = None
    ) -> list[AspectPrediction]:
        config = self.config
        # Until the combiner is fitted, as in validation during training, only the encoder is used.
        members, use_vader = (config.members, config.use_vader) if config.combination else (["encoder"], False)
        weights = np.array(config.combination or [[1.0, 0.0]] * len(DIMENSIONS))
        outputs = np.zeros((len(members), len(queries), len(DIMENSIONS)))
        failed_indices: list[int] = []
        for index in np.flatnonzero(weights[:, : len(members)].any(axis=0)):
            if members[index] == "encoder":
                heads = self._run_heads(model, queries, batch_size)
                outputs[index] = ensemble.mix_heads(heads, config.regression_weight)
            else:
                outputs[index], failed_indices = self._llm_predictor.predict_points(queries)
        features = ensemble.build_features(outputs, [query.text for query in queries], use_vader)
        predictions = ensemble.convert_points((features * weights).sum(2))
        for failed_index in failed_indices:
            predictions[failed_index]["llm_failed"] = True
        return predictions
