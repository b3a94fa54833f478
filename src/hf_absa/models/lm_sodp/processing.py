"""The LM-SODP processor: encodes a sentence as several views, and selects tuples by their vote."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import AbsaProcessor, AnnotationScheme, Feature, LabelledDataset
from hf_absa.errors import InvalidValueError, import_extra
from hf_absa.layers.padding import pad_sequences
from hf_absa.models.lm_sodp.configuration import LmSodpConfig
from hf_absa.models.lm_sodp.decoding import GeneratedTuple, ViewParser, build_tries, generate_views
from hf_absa.models.lm_sodp.ranking import select_orders
from hf_absa.models.lm_sodp.template import PAPER_PROMPTS, Template
from hf_absa.models.lm_sodp.voting import count_required_votes, count_views_to_decide, select_by_vote
from hf_absa.schema import TASKS, Example, WordTuple, find_closest_pair
from hf_absa.text.tokenization import SubwordEncoder

if TYPE_CHECKING:
    from transformers import TrainingArguments  # It imports `peft`: see the import hook in `hf_absa`.


class _LowerCaseEncoder(SubwordEncoder):
    def _encode_word(self, word: str) -> list[int]:
        return super()._encode_word(word.lower())


class LmSodpProcessor(AbsaProcessor):
    """A view is one sentence in one element order."""

    config: LmSodpConfig
    uses_dataset = True

    def __init__(self, config: LmSodpConfig, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(config, tokenizer)
        if config.lowercase:
            self.subword_encoder = _LowerCaseEncoder(tokenizer)

    def build_template(self) -> Template:
        return Template(self.config, self.tokenizer, self.task, self.dataset)

    def build_sentence_features(self, *datasets: LabelledDataset) -> list[Feature]:
        """Return one labelled feature per segment, not per view, with the `task` of its dataset."""
        build_features = AbsaProcessor.build_training_features
        return [
            feature | {"task": data.task}
            for data in datasets
            for feature in build_features(self.with_task(data.task), data.examples, data.annotation_scheme)
        ]

    def learn_config(
        self,
        model: AbsaModel,
        train: Sequence[LabelledDataset],
        validation: Sequence[LabelledDataset],
        arguments: "TrainingArguments",
    ) -> dict[str, Any]:
        """Record each dataset's labels, and find the prompts and orders that the config does not specify."""
        config, prompts = self.config, self.config.learned_prompts
        config.datasets = {
            data.name: {
                "task": data.task,
                "categories": list(data.categories),
                "implicit_terms": list(data.annotation_scheme.implicit_terms),
            }
            for data in train
        }
        sentences_by_task: dict[str, list[tuple[Template, Feature]]] = defaultdict(list)
        for data in train:
            template = self.with_task(data.task, data.name).build_template()
            sentences_by_task[data.task] += [(template, feature) for feature in self.build_sentence_features(data)]

        missing_elements = {element for data in train for element in TASKS[data.task].elements} - set(prompts or ())
        if config.prompts == "learned" and missing_elements:
            import_extra("trl", "lm-sodp")
            from hf_absa.models.lm_sodp.prompt_search.search import learn_prompts

            splits = self.build_sentence_features(*train), self.build_sentence_features(*validation)
            prompts = learn_prompts(config, self.tokenizer, missing_elements, *splits, arguments) | (prompts or {})

        t5 = model.encoder.to(arguments.device).eval()
        with torch.autocast(arguments.device.type, torch.bfloat16, enabled=arguments.bf16):
            orders = {
                task: (config.orders or {}).get(task) or select_orders(t5, config, task, sentences, arguments.seed)
                for task, sentences in sentences_by_task.items()
            }
        # The config is published, so it records only the name of a local directory.
        paths = {field: Path(getattr(config, field)) for field in ("policy_lm", "task_lm", "classifier_lm")}
        names = {field: path.name for field, path in paths.items() if path.is_dir()}
        manual = PAPER_PROMPTS | (config.manual_prompts or {}) if config.prompts == "manual" else None
        fields = {"datasets": config.datasets, "learned_prompts": prompts, "manual_prompts": manual, "orders": orders}
        return fields | names

    def build_training_features(
        self, examples: Sequence[Example], annotation_scheme: AnnotationScheme
    ) -> list[Feature]:
        """Return one feature per view of each segment."""
        template, features = self.build_template(), []
        for sentence in super().build_training_features(examples, annotation_scheme):
            for order in self.config.get_orders(self.task):
                source, target = template.encode_input(sentence, order), template.encode_target(sentence, order)
                features.append({"input_ids": source, "target_ids": target, "length": len(source) + len(target)})
        return features

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        labels = pad_sequences([feature["target_ids"] for feature in features], -100)
        return super().collate(features) | {"labels": labels}

    def predict(
        self,
        model: AbsaModel,
        features: Sequence[Feature],
        threshold: float,
        num_views: int | None = None,
        early_exit: bool = True,
    ) -> list[list[WordTuple]]:
        """Decode views in rounds, each for the sentences whose vote is undecided. See `LmSodpPipeline`."""
        orders = self.config.get_orders(self.task)
        if num_views is not None and not 1 <= num_views <= len(orders):
            raise InvalidValueError(f"`num_views` must be from 1 to {len(orders)} for this model, not {num_views!r}.")
        orders, template = orders[:num_views], self.build_template()
        tries = build_tries(template, features)
        required_votes = count_required_votes(self.config.min_vote_share, len(orders))
        decoded: list[list[tuple[GeneratedTuple, ...]]] = [[] for _ in features]

        def select_next_orders(views: list[tuple[GeneratedTuple, ...]]) -> list[str]:
            # `threshold` is compared with the score, which is exact only if all views are decoded.
            count = count_views_to_decide(views, len(orders), required_votes) if early_exit and not threshold else None
            return orders[len(views) :][:count]

        while pending := [(row, order) for row, views in enumerate(decoded) for order in select_next_orders(views)]:
            inputs = [template.encode_input(features[row], order) for row, order in pending]
            parsers = [ViewParser(tries[row], order, template.eos_token_id) for row, order in pending]
            generate_views(model.encoder, inputs, parsers, self.config.max_target_length)
            for (row, _), parser in zip(pending, parsers, strict=True):
                decoded[row].append(parser.tuples)
        return self.decode(decoded, features, threshold, required_votes)

    def decode(
        self, output: Any, features: Sequence[Feature], threshold: float, required_votes: int | None = None
    ) -> list[list[WordTuple]]:
        """Vote on each sentence's views in `output`, and resolve each term to one of its occurrences."""
        config = self.config
        required_votes = required_votes or count_required_votes(
            config.min_vote_share, len(config.get_orders(self.task))
        )
        return [
            [
                WordTuple(*find_closest_pair(item.aspect, item.opinion), item.polarity, score, item.category)
                for item, score in select_by_vote(views, required_votes, config.vote_fallback).items()
            ]
            for views in output
        ]
