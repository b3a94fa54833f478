"""FSSI's processor and pipeline: parses and labels to tensors, and logits to triplets."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.utils import ModelOutput

from hf_absa.base.processing import AbsaProcessor, Feature
from hf_absa.layers.padding import make_length_mask, pad_sequences
from hf_absa.models.fssi.configuration import FssiConfig
from hf_absa.models.fssi.grid import Label, decode_grid, encode_grid
from hf_absa.models.fssi.parsers import Parser, build_dependency_graph, load_parser
from hf_absa.pipelines.pipeline import AbsaPipeline
from hf_absa.schema import WordTuple


class FssiProcessor(AbsaProcessor):
    config: FssiConfig

    @cached_property
    def parser(self) -> Parser | None:
        if not self.config.use_syntactic:
            return None
        return load_parser(self.config.parser, self.config.parser_model, self.config.adjacency == "soft", self.device)

    def clear_caches(self) -> None:
        super().clear_caches()
        if self.parser is not None:
            self.parser.clear_cache()

    def featurize(self, sentences: Sequence[tuple[str, ...]]) -> list[Feature]:
        features = super().featurize(sentences)
        if self.parser is not None:
            for feature, arcs in zip(features, self.parser.parse_sentences(sentences), strict=True):
                feature["adjacency"] = build_dependency_graph(arcs)
        return features

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        word_counts = [len(feature["words"]) for feature in features]
        batch = super().collate(features) | {"word_mask": make_length_mask(word_counts)}
        batch["first_token_indices"] = pad_sequences([feature["boundaries"][:-1] for feature in features])
        if self.parser is not None:
            matrices = [feature["adjacency"] for feature in features]
            padded = [np.pad(matrix, (0, max(word_counts) - len(matrix))) for matrix in matrices]
            batch["adjacency"] = torch.from_numpy(np.stack(padded))
        if "labels" in features[0]:
            # A cell has one hard label, so a model-labelled triplet is used if its probability is at least 0.5.
            labels = ([label for label in feature["labels"] if label.score >= 0.5] for feature in features)
            batch["labels"] = torch.from_numpy(np.stack([encode_grid(max(word_counts), row) for row in labels]))
        return batch

    def decode(self, output: ModelOutput, features: Sequence[Feature], threshold: float) -> list[list[WordTuple]]:
        word_counts = [len(feature["words"]) for feature in features]
        grids = np.zeros((len(features), max(word_counts), max(word_counts), len(Label)), dtype=np.float32)
        grids[tuple(output.cells.cpu().numpy().T)] = output.logits.detach().softmax(-1).float().cpu().numpy()
        return [decode_grid(grid[:count, :count]) for grid, count in zip(grids, word_counts, strict=True)]


class FssiPipeline(AbsaPipeline):
    """Extracts triplets with one parse and one encoder pass per sentence."""

    text_processor: FssiProcessor

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _ = self.text_processor.parser  # Report a missing parser before the first call.
