"""Train the LoRA adapter of a topic encoder on the model-labelled topics in recipes/data/topics.

Each batch comes from one domain. A tuple is classified among that domain's topic descriptions, a general verdict and a
constant "no topic" logit, and is pulled toward the batch's other tuples of the same topic.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm
from transformers import AutoModel, get_linear_schedule_with_warmup

from hf_absa.data.decontamination import HeldOutSentences
from hf_absa.schema import Span, make_tuple
from hf_absa.topics.assignment import MIN_SIMILARITY
from hf_absa.topics.definitions import GENERAL, Topic
from hf_absa.topics.encoder import ADAPTER_WEIGHTS_NAME, ADAPTERS_DIRECTORY, PRETRAINED_ENCODERS
from hf_absa.topics.mentions import Mention, Review, extract_mentions
from hf_absa.topics.tokenization import load_tokenizer, tokenize_pairs
from prepare_feedback import LABELS_DIRECTORY, parse_rows, read_corpus, read_texts

BATCH_SIZE = 32
LORA_RANK = 16
LEARNING_RATE = 1e-3
LOGIT_SCALE = 16
CONTRASTIVE_WEIGHT = 0.5
#: The probabilities that a batch uses the broad topic groups, and that a topic is omitted, so that "no topic" applies.
GROUP_RATE, OMISSION_RATE = 0.35, 0.08
DISTRACTOR_COUNT = 3
GENERAL_LABEL, OTHER_LABEL = "overall", "other"
GENERAL_SYNONYMS = ("overall", "overall satisfaction", "general feedback", "overall experience")


class Batch(NamedTuple):
    """`targets` indexes `topic_texts`, or equals its length for "no topic". Unlabelled `cluster_ids` are negative."""

    mentions: list[Mention]
    topic_texts: list[str]
    targets: list[int]
    cluster_ids: list[int]


def load_examples(data_directory: Path) -> dict[str, list[tuple[Mention, str]]]:
    """Return each domain's mentions and their labels, without the sentences of the evaluation sets."""
    held_out = HeldOutSentences(read_texts((data_directory / "feedback" / "topics").glob("*.jsonl")))
    sentences = read_corpus(data_directory / "corpus" / "corpus.tar.xz")
    examples = defaultdict(list)
    for name in ("labels", "written"):
        for row in parse_rows((LABELS_DIRECTORY / "topics" / f"{name}.jsonl").read_text(encoding="utf-8")):
            text = row.get("text") or sentences[row["sha256"]]["text"]
            if text not in held_out:
                item = make_tuple(text, *(row[term] and Span(*row[term]) for term in ("aspect", "opinion")))
                examples[row["domain"]].append((extract_mentions(Review({"text": text}, [item]))[0], row["topic"]))
    return examples


def describe_topic(row: dict[str, Any], generator: random.Random) -> str:
    """Return one of the forms in which users define a topic: a name, a name with a description, or one phrase."""
    name, description = row["topic"], generator.choice(row["descriptions"])
    topic = generator.choice([Topic(name, description)] * 2 + [Topic(description), Topic(row["descriptions"][0])])
    return generator.choice(topic.get_texts())


def make_batches(
    examples: dict[str, list[tuple[Mention, str]]], taxonomy: list[dict[str, Any]], generator: random.Random
) -> Iterator[Batch]:
    for domain, rows in examples.items():
        definitions = {(row["topic"], row["is_group"]): row for row in taxonomy if row["domain"] == domain}
        for batch in batched(generator.sample(rows, len(rows)), BATCH_SIZE):
            is_group = any(is_group for _, is_group in definitions) and generator.random() < GROUP_RATE
            labels = [label for _, label in batch]
            cluster_ids = [-1 - i if label == OTHER_LABEL else labels.index(label) for i, label in enumerate(labels)]
            if is_group:
                labels = [definitions.get((label, False), {}).get("group", label) for label in labels]
            candidates = [name for name, is_candidate_group in definitions if is_candidate_group == is_group]
            selected = {*labels, *generator.choices(candidates, k=DISTRACTOR_COUNT)}
            names = [name for name in candidates if name in selected and generator.random() > OMISSION_RATE]
            texts = [describe_topic(definitions[name, is_group], generator) for name in names]
            texts.append(generator.choice([*GENERAL.get_texts() * 2 * len(GENERAL_SYNONYMS), *GENERAL_SYNONYMS]))
            indices = {name: index for index, name in enumerate([*names, GENERAL_LABEL])}
            targets = [indices.get(label, len(indices)) for label in labels]
            yield Batch([mention for mention, _ in batch], texts, targets, cluster_ids)


def embed_pairs(model: Any, tokenizer: Tokenizer, pairs: list[tuple[str, str]]) -> torch.Tensor:
    input_ids, weights = (
        pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True).to(model.device)
        for rows in tokenize_pairs(tokenizer, pairs)
    )
    states = model(input_ids=input_ids, attention_mask=weights > 0).last_hidden_state
    return functional.normalize((states * weights[..., None]).sum(dim=1))


def compute_loss(model: Any, tokenizer: Tokenizer, batch: Batch) -> torch.Tensor:
    pairs = [(mention.phrase, mention.context) for mention in batch.mentions]
    # Two passes over inputs of similar length need less padding than one.
    order = sorted(range(len(pairs)), key=lambda index: len("".join(pairs[index])))
    halves = batched((pairs[index] for index in order), (len(pairs) + 1) // 2)
    vectors = torch.cat([embed_pairs(model, tokenizer, list(half)) for half in halves])
    targets, cluster_ids = (torch.tensor(ids, device=model.device)[order] for ids in (batch.targets, batch.cluster_ids))
    similarities = vectors @ embed_pairs(model, tokenizer, [(text, "") for text in batch.topic_texts]).T
    logits = LOGIT_SCALE * functional.pad(similarities, (0, 1), value=MIN_SIMILARITY)
    is_self = torch.eye(len(vectors), dtype=torch.bool, device=model.device)
    is_positive = (cluster_ids[:, None] == cluster_ids) & ~is_self
    log_probabilities = (LOGIT_SCALE * vectors @ vectors.T).masked_fill(is_self, -1e4).log_softmax(dim=1)
    contrastive_loss = -((log_probabilities * is_positive).sum(dim=1) / is_positive.sum(dim=1).clamp(min=1)).mean()
    return functional.cross_entropy(logits, targets, label_smoothing=0.05) + CONTRASTIVE_WEIGHT * contrastive_loss


def train_encoder(name: str, data_directory: Path, output_directory: Path, epochs: int) -> None:
    set_seed(1)
    generator, examples = random.Random(1), load_examples(data_directory)
    taxonomy = parse_rows((LABELS_DIRECTORY / "topics" / "taxonomy.jsonl").read_text(encoding="utf-8"))
    batches = []
    for _ in range(epochs):
        epoch = list(make_batches(examples, taxonomy, generator))
        batches += generator.sample(epoch, len(epoch))

    repo_id, revision = PRETRAINED_ENCODERS[name]
    tokenizer = load_tokenizer(repo_id, revision)
    encoder = AutoModel.from_pretrained(repo_id, revision=revision, add_pooling_layer=False)
    config = LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules=["query", "key", "value", "dense"])
    accelerator = Accelerator()
    # The model stays in evaluation mode, because dropout is slow on a CPU.
    model = get_peft_model(encoder, config).eval().to(accelerator.device)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], LEARNING_RATE)
    scheduler = get_linear_schedule_with_warmup(optimizer, len(batches) // 15, len(batches))
    for batch in (progress := tqdm(batches, mininterval=10)):
        accelerator.backward(loss := compute_loss(model, tokenizer, batch))
        accelerator.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        progress.set_postfix(loss=loss.item(), refresh=False)

    config.save_pretrained(str(output_directory / name))
    state = get_peft_model_state_dict(model, save_embedding_layers=False)
    weights = {key: value.to("cpu", torch.float16) for key, value in state.items()}
    save_file(weights, output_directory / name / ADAPTER_WEIGHTS_NAME, metadata={"format": "pt"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PRETRAINED_ENCODERS)
    parser.add_argument("data_directory", type=Path, help="It contains feedback/ and corpus/.")
    parser.add_argument("--output-directory", type=Path, default=ADAPTERS_DIRECTORY)
    parser.add_argument("--epochs", type=int, default=2)
    train_encoder(**vars(parser.parse_args()))
