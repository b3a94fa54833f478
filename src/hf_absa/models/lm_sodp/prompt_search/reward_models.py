"""The models that score prompts: a frozen masked LM, and a polarity classifier for aspect-opinion pairs."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer, get_scheduler

from hf_absa.base.processing import Feature, batch_by_length
from hf_absa.layers.padding import pad_inputs
from hf_absa.schema import POLARITIES, Span
from hf_absa.text.tokenization import SubwordEncoder

Words = tuple[str, ...]
#: A sentence, an aspect and an opinion.
PairInput = tuple[Words, Span, Span]

# The inputs of one sentence have similar lengths, so batches of this size need almost no padding.
_CPU_BATCH_SIZE = 16
_CLASSIFIER_BATCH_SIZE = 16
_CLASSIFIER_LEARNING_RATE = 3e-5


class TaskLm:
    """A frozen masked LM. Inputs are built from token ids, so "<mask>" in a sentence or a prompt remains text."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model, report = AutoModelForMaskedLM.from_pretrained(
            name, dtype=dtype, use_safetensors=True, output_loading_info=True
        )
        if missing_keys := report["missing_keys"]:
            raise OSError(f"`task_lm` must be a masked LM with its head, but {name} is missing {min(missing_keys)}.")
        self.model.requires_grad_(False).eval().to(device)
        self._subword_encoder = SubwordEncoder(self.tokenizer)
        self.encode_text = lru_cache(maxsize=2**12)(
            lambda text: self.tokenizer.encode(f" {text}", add_special_tokens=False, split_special_tokens=True)
        )

    @torch.no_grad()
    def compute_mask_logits(self, inputs: Sequence[tuple[Words, str]], token_ids: list[int]) -> Tensor:
        """Return `[inputs, token_ids]`: the logits of a mask token appended to each sentence and prompt."""
        result = torch.empty(len(inputs), len(token_ids))
        for batch, tensors in self._build_batches(inputs, [self.tokenizer.mask_token_id]):
            positions = tensors["attention_mask"].sum(1) - len(self._subword_encoder.suffix) - 1

            # A hook applies the head to the mask position only, independently of the head's attribute name.
            def select_mask_state(module: Any, args: Any, output: Any, positions: Tensor = positions) -> None:
                output["last_hidden_state"] = output.last_hidden_state.take_along_dim(positions[:, None, None], 1)

            with self.model.base_model.register_forward_hook(select_mask_state):
                logits = self.model(**tensors).logits
            result[[feature["index"] for feature in batch]] = logits[:, 0, token_ids].float().cpu()
        return result

    @torch.no_grad()
    def compute_word_states(self, inputs: Sequence[tuple[Words, str]]) -> list[Tensor]:
        """Return `[words, hidden_size]` for each sentence and prompt: the hidden state of each word's first token."""
        result: dict[int, Tensor] = {}
        for batch, tensors in self._build_batches(inputs, []):
            states = self.model.base_model(**tensors).last_hidden_state.float().cpu()
            result |= {item["index"]: row[item["word_starts"]] for item, row in zip(batch, states, strict=True)}
        return [result[index] for index in range(len(inputs))]

    def _build_batches(self, inputs: Sequence[tuple[Words, str]], suffix: list[int]) -> Iterator[tuple[list, dict]]:
        features, device = [], self.model.device
        for index, (words, prompt) in enumerate(inputs):
            input_ids, boundaries = self._subword_encoder.encode(words)
            input_ids[boundaries[-1] : boundaries[-1]] = self.encode_text(prompt) + suffix
            features.append({"index": index, "input_ids": input_ids, "word_starts": boundaries[:-1]})
        for batch in batch_by_length(features, device.type, _CPU_BATCH_SIZE if device.type == "cpu" else None):
            yield batch, pad_inputs(batch, self.tokenizer.pad_token_id, device)


class PairClassifier:
    """An encoder that is fine-tuned on "[CLS] sentence [SEP] aspect [SEP] opinion [SEP]"."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForSequenceClassification.from_pretrained(
            name, num_labels=len(POLARITIES), dtype=torch.float32, use_safetensors=True
        ).to(device)
        self._subword_encoder, self._dtype = SubwordEncoder(self.tokenizer), dtype

    def fit(self, examples: dict[PairInput, str], epochs: int) -> None:
        """Train on the polarity of each pair, then freeze the model."""
        features = map(self._build_feature, examples)
        batches = list(batch_by_length(features, self.model.device.type, _CLASSIFIER_BATCH_SIZE))
        self.model.train().get_input_embeddings().requires_grad_(False)
        optimizer = torch.optim.AdamW(self.model.parameters(), _CLASSIFIER_LEARNING_RATE, fused=True)
        step_count = epochs * len(batches)
        scheduler = get_scheduler("linear", optimizer, step_count // 10, step_count)
        for batch in (batches[index] for _ in range(epochs) for index in torch.randperm(len(batches)).tolist()):
            labels = torch.tensor([POLARITIES.index(examples[feature["pair"]]) for feature in batch])
            torch.nn.functional.cross_entropy(self._compute_logits(batch), labels.to(self.model.device)).backward()
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
        self.model.requires_grad_(False).eval().to(self._dtype)

    @torch.no_grad()
    def predict_probabilities(self, pairs: Sequence[PairInput]) -> dict[PairInput, dict[str, float]]:
        return {
            feature["pair"]: dict(zip(POLARITIES, probabilities, strict=True))
            for batch in batch_by_length(map(self._build_feature, pairs), self.model.device.type)
            for feature, probabilities in zip(batch, self._compute_logits(batch).softmax(1).tolist(), strict=True)
        }

    def _build_feature(self, pair: PairInput) -> Feature:
        input_ids, boundaries = self._subword_encoder.encode(pair[0])
        for start, end in pair[1:]:
            input_ids += [*input_ids[boundaries[start] : boundaries[end]], self.tokenizer.sep_token_id]
        return {"pair": pair, "input_ids": input_ids}

    def _compute_logits(self, batch: Sequence[Feature]) -> Tensor:
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            return self.model(**pad_inputs(batch, self.tokenizer.pad_token_id, self.model.device)).logits.float()
