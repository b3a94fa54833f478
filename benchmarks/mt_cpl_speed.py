"""Compare the throughput of MT-CPL's pipeline with a sequential reference implementation. Run it on an idle machine.

The reference has the same weights, precision, prompts and batch size. For each batch and chain, it calls `generate`
twice, and then scores the three labels in one forward pass.
"""

import argparse
import time
from collections import Counter
from itertools import batched

import torch

import hf_absa
from hf_absa.inference.inputs import validate_requests
from hf_absa.models.mt_cpl import zero_shot
from hf_absa.models.mt_cpl.prompts import ChainState
from hf_absa.models.mt_cpl.reasoning import vote_on_polarity
from hf_absa.schema import POLARITIES
from hf_absa.training.records import describe_hardware


@torch.inference_mode()
def predict_sequentially(pipe, rows, batch_size):
    t5, tokenizer, processor = pipe.model.encoder, pipe.tokenizer, pipe.text_processor
    label_ids, builder = [tokenizer.encode(label)[0] for label in POLARITIES], processor.prompt_builder
    queries = [windows[0] for request in validate_requests(rows) for windows in processor.build_queries(request)]

    def encode_prompts(prompts):
        return tokenizer(list(prompts), padding=True, return_tensors="pt").to(t5.device)

    polarities = []
    for batch in batched(queries, batch_size):
        chain_probabilities = []
        for chain in pipe.model.config.chains:
            states = [ChainState(*query.mark_aspect(), chain) for query in batch]
            for length in pipe.model.config.answer_lengths:
                output = t5.generate(**encode_prompts(map(builder.build_step_prompt, states)), max_new_tokens=length)
                answers = tokenizer.batch_decode(output, skip_special_tokens=True)
                states = [state.add_answer(answer.strip()) for state, answer in zip(states, answers, strict=True)]
            start_ids = torch.full((len(states), 1), t5.config.decoder_start_token_id, device=t5.device)
            output = t5(**encode_prompts(map(builder.build_polarity_prompt, states)), decoder_input_ids=start_ids)
            probabilities = output.logits[:, 0, label_ids].softmax(-1).tolist()
            chain_probabilities.append([dict(zip(POLARITIES, row, strict=True)) for row in probabilities])
        polarities += [vote_on_polarity(row, Counter())["polarity"] for row in zip(*chain_probabilities, strict=True)]
    return polarities


def predict_with_pipeline(pipe, rows, batch_size):
    return [item["polarity"] for row in pipe(rows, batch_size=batch_size) for item in row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="google/flan-t5-base")
    parser.add_argument("--benchmark", default="semeval14/laptop")
    parser.add_argument("--rows", type=int, default=48, help="The number of leading test rows to use.")
    parser.add_argument("--batch-size", type=int, default=16)
    args = parser.parse_args()

    test_rows = hf_absa.load_benchmark(args.benchmark)["test"].to_list()[: args.rows]
    rows = [{"text": row["text"], "aspects": row["tuples"]} for row in test_rows]
    pipe = zero_shot(args.backbone, domain=args.benchmark.rpartition("/")[2])
    pipe({"text": "Warm up.", "aspects": ["up"]})
    aspect_count = sum(len(row["aspects"]) for row in rows)
    print(f"{aspect_count} aspects in batches of {args.batch_size}, on {describe_hardware()}\n")
    print("| System | Aspects per second | Speedup | Labels equal to the reference |\n|---|---|---|---|")
    reference = None
    for name, predict in {"reference implementation": predict_sequentially, "pipeline": predict_with_pipeline}.items():
        start = time.perf_counter()
        labels = predict(pipe, rows, args.batch_size)
        rate = aspect_count / (time.perf_counter() - start)
        reference_rate, reference_labels = reference = reference or (rate, labels)
        equal_count = sum(actual == expected for actual, expected in zip(labels, reference_labels, strict=True))
        print(f"| {name} | {rate:.2f} | {rate / reference_rate:.1f} | {equal_count} |")


if __name__ == "__main__":
    main()
