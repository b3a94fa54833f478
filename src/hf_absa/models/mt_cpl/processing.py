"""MT-CPL's training features and predictions."""

import logging
import random
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import torch
from torch import Tensor

from hf_absa.base.aspect_processing import AspectPrediction, AspectProcessor
from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import AnnotationScheme, Feature, LabelledDataset
from hf_absa.devices import has_native_bfloat16
from hf_absa.errors import InvalidValueError
from hf_absa.layers.padding import pad_sequences
from hf_absa.llm.base import LanguageModel
from hf_absa.llm.loading import load_language_model
from hf_absa.llm.local import LiveLanguageModel
from hf_absa.llm.prompts import PromptEncoder
from hf_absa.models.mt_cpl.configuration import MtCplConfig
from hf_absa.models.mt_cpl.prompts import DIRECT_PROMPT, ChainState, PromptBuilder
from hf_absa.models.mt_cpl.reasoning import ChainRunner, Probabilities, get_top_label, is_vote_decided, vote_on_polarity
from hf_absa.schema import Example
from hf_absa.text.aspect_queries import Query

logger = logging.getLogger(__name__)

# The estimated token length for a remote model, whose tokenizer is unavailable.
_BYTES_PER_TOKEN = 4
_MIN_WINDOW_SIZE = 16
# On a GPU, the time of a decoding step is nearly independent of the batch size.
_GPU_BATCH_SIZE = 256


class MtCplProcessor(AspectProcessor):
    """`llm_override` is the caller's language model, which takes precedence over `config.llm`."""

    config: MtCplConfig
    llm_override: str | LanguageModel | None = None

    @cached_property
    def prompt_encoder(self) -> PromptEncoder:
        return PromptEncoder(self.tokenizer, chat=False)

    @cached_property
    def llm(self) -> LanguageModel:
        dtype = "bfloat16" if self.config.bf16 else None
        return load_language_model(self.llm_override, self.config.llm, dtype=dtype, device=self.device)

    @property
    def prompt_builder(self) -> PromptBuilder:
        count_tokens = (lambda prompt: len(self.prompt_encoder(prompt))) if self.tokenizer else self.count_tokens
        return PromptBuilder(self.config.domain, count_tokens, self.config.max_input_length)

    def count_tokens(self, word: str) -> int:
        if self.tokenizer:
            return super().count_tokens(word)
        return 1 + len(word.encode(errors="replace")) // _BYTES_PER_TOKEN

    def get_window_size(self, aspect: str | None) -> int:
        remaining_tokens = self.prompt_builder.count_remaining_tokens(aspect, self.config.chains)
        return max(_MIN_WINDOW_SIZE, min(self.config.window_size, remaining_tokens))

    def _set_precision(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, torch.bfloat16, enabled=self.config.bf16 and has_native_bfloat16(device))

    def _create_runner(self, model: AbsaModel, batch_size: int | None = None) -> ChainRunner:
        batch_size = batch_size or (_GPU_BATCH_SIZE if model.device.type == "cuda" else None)
        classifier = self.llm if self.config.use_llm else LiveLanguageModel(model.encoder, self.tokenizer, batch_size)
        generator = self.llm if self.config.rationale_source == "frozen" and self.config.chains else classifier
        return ChainRunner(self.config, self.prompt_builder, generator, classifier, self.counts)

    def learn_config(
        self, model: AbsaModel, train: Sequence[LabelledDataset], validation: Sequence[LabelledDataset], arguments: Any
    ) -> dict[str, Any]:
        """Record the language model's name."""
        if not (self.config.use_llm or self.config.rationale_source == "frozen"):
            return {}
        self.config.llm = self.config.llm or self.config.encoder_name
        return {"llm": self.llm.name}

    def build_training_features(
        self, examples: Sequence[Example], annotation_scheme: AnnotationScheme
    ) -> list[Feature]:
        """Return one feature per aspect, chain and supervised step. `start_epoch` adds the `input_ids`."""
        if self.config.use_llm:
            raise InvalidValueError("A model with `use_llm` has no trainable weights. Set `stages: []`.")
        return [
            {"query": query, "chain": index, "step": step, "polarity": item["polarity"], "length": len(query.text)}
            for query, item in self.build_labelled_queries(examples)
            for index in range(self.config.chains_per_example or len(self.config.chains) or 1)
            for step in (self.config.revise_steps if self.config.chains else [0])
        ]

    def start_epoch(self, model: AbsaModel, features: Sequence[Feature], epoch: int, seed: int) -> None:
        chains, states = self.config.chains or [DIRECT_PROMPT], []
        for feature in features:
            text, aspect = feature["query"].mark_aspect()
            shuffled_chains = random.Random(f"{seed} {epoch} {text} {aspect}").sample(chains, len(chains))
            states.append(ChainState(text, aspect, shuffled_chains[feature["chain"]]))
        unique_states = list(dict.fromkeys(states))
        self.counts.clear()
        with self._set_precision(model.device):
            completed = self._create_runner(model).generate_answers(unique_states, max(self.config.revise_steps))
        answers = {state._replace(answers=()): state.answers for state in completed}
        if self.config.chains:
            logger.info("%(bare_label_answers)d of %(answers)d answers contain only a label.", self.counts)
        for feature, state in zip(features, states, strict=True):
            partial_state = state._replace(answers=answers[state][: feature["step"]])
            feature["input_ids"] = self.prompt_encoder(self.prompt_builder.build_polarity_prompt(partial_state))
            feature["length"] = len(feature["input_ids"])

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        targets = [self.prompt_encoder(feature["polarity"]) for feature in features]
        return super().collate(features) | {"labels": pad_sequences(targets, -100)}

    def judge(
        self,
        model: AbsaModel,
        queries: Sequence[Query],
        batch_size: int | None = None,
        return_reasoning: bool = False,
        early_exit: bool = True,
    ) -> list[AspectPrediction]:
        """Run a minimal majority of the chains, then the remaining chains for the queries whose vote is undecided."""
        runner, chains = self._create_runner(model, batch_size), self.config.chains or [DIRECT_PROMPT]
        first_round_size = len(chains) // 2 + 1 if early_exit and not return_reasoning else len(chains)
        inputs = [query.mark_aspect() for query in queries]
        results: list[dict[ChainState, Probabilities]] = [{} for _ in queries]
        for round_chains in (chains[:first_round_size], chains[first_round_size:]):
            undecided = [row for row, result in enumerate(results) if not is_vote_decided(result.values(), len(chains))]
            jobs = list(product(undecided, round_chains))
            with self._set_precision(model.device):
                states = runner.generate_answers([ChainState(*inputs[row], chain) for row, chain in jobs])
                for (row, _), state, probabilities in zip(jobs, states, runner.classify_states(states), strict=True):
                    results[row][state] = probabilities
        predictions = [vote_on_polarity(result.values(), self.counts) for result in results]
        if return_reasoning:
            for prediction, result in zip(predictions, results, strict=True):
                prediction["reasoning"] = {
                    state.chain: {"answers": list(state.answers), "polarity": get_top_label(probabilities)}
                    for state, probabilities in result.items()
                }
        return predictions
