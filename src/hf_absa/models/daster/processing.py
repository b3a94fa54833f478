"""DASTER's processor: part-of-speech tags, the prior and labels to tensors, and the model's output to tuples."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from torch import Tensor
from transformers import PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from hf_absa.base.processing import AbsaProcessor, Feature
from hf_absa.errors import InvalidValueError, import_extra
from hf_absa.layers.padding import pad_sequences
from hf_absa.models.daster.configuration import DasterConfig
from hf_absa.models.daster.layers import POS_TAGS
from hf_absa.models.daster.prior import Prior
from hf_absa.models.daster.query_scorer import PROMPT_TOKEN_NAMES
from hf_absa.models.daster.steps import Triplet, decode_triplets, encode_triplets
from hf_absa.schema import POLARITIES, WordTuple
from hf_absa.text.words import normalize_word

_POS_IDS = {tag: index for index, tag in enumerate(POS_TAGS, start=1)}


class DasterProcessor(AbsaProcessor):
    config: DasterConfig

    def __init__(self, config: DasterConfig, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(config, tokenizer)
        self.prior = Prior(config, counts=self.counts)
        encoder, unknown_id = self.subword_encoder, tokenizer.unk_token_id or 0
        mask_id = unknown_id if tokenizer.mask_token_id is None else tokenizer.mask_token_id
        special_ids = {"prefix": encoder.prefix, "suffix": encoder.suffix, "mask": [mask_id], "unknown": [unknown_id]}
        rows = [special_ids[name] if name in special_ids else encoder.encode_word(name) for name in PROMPT_TOKEN_NAMES]
        self.prompt_tokens = pad_sequences(rows, -1)

    @cached_property
    def tagger(self) -> Any:
        try:
            return import_extra("nltk.tag", "daster").PerceptronTagger()
        except LookupError:
            command = "python -m nltk.downloader averaged_perceptron_tagger_eng"
            raise OSError(f"NLTK's part-of-speech tagger is not installed. Run: {command}") from None

    def featurize(self, sentences: Sequence[tuple[str, ...]]) -> list[Feature]:
        """Add `pos_ids` and then `prior`, so that a missing tagger is reported before any language model request."""
        features = self.build_tagged_features(sentences)
        if self.config.use_llm_prior:
            for feature, triplets in zip(features, self.prior.predict_triplets(sentences), strict=True):
                feature["prior"] = triplets
        return features

    def build_tagged_features(self, sentences: Sequence[tuple[str, ...]]) -> list[Feature]:
        """Return features without the prior. Every token of a word gets the word's tag."""
        features = super().featurize(sentences)
        for feature in features if self.config.use_pos else ():
            feature["pos_ids"] = [0] * len(feature["input_ids"])
            tagged_words = self.tagger.tag(list(map(normalize_word, feature["words"])))
            for (start, end), (_, tag) in zip(pairwise(feature["boundaries"]), tagged_words, strict=True):
                feature["pos_ids"][start:end] = [_POS_IDS.get(tag, 0)] * (end - start)
        return features

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        batch = super().collate(features) | {"prompt_tokens": self.prompt_tokens}
        batch["boundaries"] = pad_sequences([feature["boundaries"] for feature in features], -1)
        if "pos_ids" in features[0]:
            batch["pos_ids"] = pad_sequences([feature["pos_ids"] for feature in features])
        for key in features[0].keys() & {"prior", "labels"}:
            batch[key] = encode_triplets(self._collect_explicit_triplets(features, key))
        return batch

    def _collect_explicit_triplets(self, features: Sequence[Feature], key: str) -> Iterator[Triplet]:
        for index, feature in enumerate(features):
            for aspect, opinion, polarity, *_ in feature[key]:
                if not (aspect and opinion):
                    continue
                if self.config.has_polarity and polarity is None:
                    raise InvalidValueError("A label has no polarity. Use the task 'aoe' for aspect-opinion pairs.")
                yield Triplet(index, aspect, opinion, POLARITIES.index(polarity) if self.config.has_polarity else None)

    def decode(self, output: ModelOutput, features: Sequence[Feature], threshold: float) -> list[list[WordTuple]]:
        results: list[list[WordTuple]] = [[] for _ in features]
        for triplet, score in zip(decode_triplets(output.triplets), output.scores.tolist(), strict=True):
            polarity = None if triplet.polarity is None else POLARITIES[triplet.polarity]
            results[triplet.sentence_index].append(WordTuple(triplet.aspect, triplet.opinion, polarity, score))
        return results
