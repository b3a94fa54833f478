"""Compare the speed of LM-SODP's pipeline with a reference implementation. Run it on an idle machine.

The reference calls `generate` once per view and batch of sentences, with the same weights, precision, constraints and
vote.
"""

import argparse
import copy
import time
from functools import partial

import torch

import hf_absa
from hf_absa.layers.padding import pad_inputs
from hf_absa.loading import load_pipeline
from hf_absa.models.lm_sodp.decoding import ViewParser, build_tries
from hf_absa.pipelines.predictor import predict_inputs
from hf_absa.training.records import describe_hardware


def generate_view(processor, model, features, order):
    """Return the tuples that one `generate` call produces for each feature."""
    template = processor.build_template()
    view_parsers = [ViewParser(tries, order, template.eos_token_id) for tries in build_tries(template, features)]

    def update_parser(view_parser, ids):
        for token in ids[1 + view_parser.length :].tolist():
            if not view_parser.is_finished:
                view_parser.consume_token(token)
        return view_parser

    def get_allowed_tokens(row, ids):
        return update_parser(view_parsers[row], ids).get_allowed_tokens() or [processor.pad_token_id]

    views = [{"input_ids": template.encode_input(feature, order)} for feature in features]
    output = model.encoder.generate(
        **pad_inputs(views, processor.pad_token_id, model.device),
        do_sample=False,
        max_new_tokens=model.config.max_target_length,
        prefix_allowed_tokens_fn=get_allowed_tokens,
    )
    return [update_parser(view_parser, ids).tuples for view_parser, ids in zip(view_parsers, output, strict=True)]


def predict_with_generate(pipe, texts, batch_size):
    def predict_batch(model, features, threshold):
        views = [generate_view(processor, model, features, order) for order in model.config.get_orders(pipe.task)]
        return processor.decode(list(zip(*views, strict=True)), features, threshold)

    processor = copy.copy(pipe.text_processor)
    processor.predict = predict_batch
    return predict_inputs(pipe.model, processor, texts, batch_size=batch_size)


def remove_scores(results):
    return [[item | {"score": None} for item in row] for row in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A Hub id or a directory.")
    parser.add_argument("--task", default="aste")
    parser.add_argument("--benchmark", default="aste-v2/15res")
    parser.add_argument("--sentences", type=int, default=64, help="The number of test rows to use.")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16], help="For the reference implementation.")
    args = parser.parse_args()

    texts = hf_absa.load_benchmark(args.benchmark)["test"]["text"][: args.sentences]
    pipe = load_pipeline(args.task, args.model)
    systems = {
        f"`generate`, batches of {size}": partial(predict_with_generate, pipe, batch_size=size)
        for size in args.batch_sizes
    }
    systems |= {"pipeline, `early_exit=False`": partial(pipe, early_exit=False), "pipeline": pipe}
    pipe("Warm up.")

    print(f"{len(texts)} sentences, {len(pipe.model.config.get_orders(args.task))} views, on {describe_hardware()}\n")
    print("| System | Sentences per second | Speedup | Sentences with the same tuples |\n|---|---|---|---|")
    baseline = None
    for name, system in systems.items():
        start = time.perf_counter()
        with torch.inference_mode():
            results = remove_scores(system(texts))
        rate = len(texts) / (time.perf_counter() - start)
        baseline = baseline or (rate, results)
        match_count = sum(actual == expected for actual, expected in zip(results, baseline[1], strict=True))
        print(f"| {name} | {rate:.2f} | {rate / baseline[0]:.1f} | {match_count} |")


if __name__ == "__main__":
    main()
