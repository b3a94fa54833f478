"""Sentences per second, text to tuples, beside the baseline in one run. Run it on an idle machine.

The baseline is the encoder alone of PyABSA's triplet model, as that model runs it: the shape of DeBERTa-v3-base, fp32,
batches of 16 padded to 80 tokens. Its weights are random here, which does not change its speed.
With --setfit, SetFit ABSA is timed too, after a short training that is not timed.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import setfit_absa
import torch
from transformers import DebertaV2Config, DebertaV2Model

import hf_absa
from hf_absa.bundle import BUNDLED_MODELS
from hf_absa.loading import load_pipeline
from hf_absa.pipelines.backend_selection import BACKENDS
from hf_absa.training.records import describe_script

DEBERTA_V3_BASE = DebertaV2Config(
    hidden_size=768,
    num_hidden_layers=12,
    num_attention_heads=12,
    intermediate_size=3072,
    relative_attention=True,
    position_buckets=256,
    norm_rel_ebd="layer_norm",
    share_att_key=True,
    pos_att_type=["p2c", "c2p"],
    position_biased_input=False,
)


def measure_rate(count: int, run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=BUNDLED_MODELS, help="Bundled models, Hub ids or directories.")
    parser.add_argument("--backends", nargs="+", default=BACKENDS, choices=BACKENDS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sentences", type=int, help="Read only this many of the test sentences.")
    parser.add_argument("--setfit", action="store_true", help="This needs `pip install setfit` and `make parser`.")
    parser.add_argument("--record", type=Path, help="A JSON file to write, such as results/speed/pipeline.json.")
    args = parser.parse_args()
    provenance = describe_script()

    names = [f"aste-v2/{name}" for name in ("14res", "14lap", "15res", "16res")]
    texts = [text for name in names for text in hf_absa.load_benchmark(name)["test"]["text"]][: args.sentences]
    encoder = DebertaV2Model(DEBERTA_V3_BASE).eval()
    batch = torch.randint(DEBERTA_V3_BASE.vocab_size, (16, 80))
    pipes = {
        f"{model}, {backend}": load_pipeline("aste", model, backend, "cpu")
        for model in args.models
        for backend in args.backends
    }
    with torch.inference_mode():
        encoder(batch)
    for pipe in pipes.values():
        pipe("Warm up.")
    if args.setfit:
        with tempfile.TemporaryDirectory() as directory:
            setfit = setfit_absa.train_model(
                hf_absa.load_benchmark(names[0])["train"].to_list()[:200], Path(directory), 20
            )

    # The systems are interleaved, so that a change in the machine's load affects them equally.
    rates: dict[str, list[float]] = {name: [] for name in ("baseline", *["SetFit ABSA"] * args.setfit, *pipes)}
    for _ in range(args.rounds):
        with torch.inference_mode():
            # Every padded batch costs the same, so two stand for all.
            rates["baseline"].append(measure_rate(32, lambda: (encoder(batch), encoder(batch))))
        if args.setfit:
            rates["SetFit ABSA"].append(measure_rate(len(texts), lambda: setfit.predict(texts)))
        for name, pipe in pipes.items():
            pipe.text_processor.clear_caches()  # No round may reuse the previous round's work.
            rates[name].append(measure_rate(len(texts), lambda pipe=pipe: pipe(texts)))

    print(f"{len(texts)} sentences, median of {args.rounds} rounds, on {provenance['hardware']}\n")
    print("| System | Sentences per second | Range | Times the baseline |\n|---|---|---|---|")
    for name, values in rates.items():
        ratio = median(values) / median(rates["baseline"])
        print(f"| {name} | {median(values):,.1f} | {min(values):,.1f} to {max(values):,.1f} | {ratio:.1f} |")
    if args.record:
        rounded = {name: [round(value, 2) for value in values] for name, values in rates.items()}
        args.record.parent.mkdir(parents=True, exist_ok=True)
        args.record.write_text(json.dumps(provenance | {"rates": rounded}, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
