"""Keep a tiny checkpoint of each method, and `analyze`'s output in each format, as this release writes them.

Run it once for each new format version, from `tests`: `PYTHONPATH=. python released/make.py format-N`.
Never rewrite an earlier folder.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from methods import fit, tiny_model
from samples import EXAMPLES, TEXTS, as_task, inputs_for, save_tiny_encoder
from transformers import pipeline

from hf_absa.base.adapters import add_lora, save_adapter
from hf_absa.cli.main import main

SMALLER = {"span_pair": {"pair_size": 16}, "fssi": {"gcn_size": 12}}

if __name__ == "__main__":
    folder = Path(__file__).resolve().with_name(sys.argv[1])
    folder.mkdir()
    os.chdir(folder)
    expected = {}
    with tempfile.TemporaryDirectory() as scratch:
        encoder = save_tiny_encoder(Path(scratch))
        shutil.copytree(encoder, "encoder")
        for name in ("span_pair", "fssi", "daster", "lm_sodp", "mt_cpl", "quadai", "adapter"):
            method = "span_pair" if name == "adapter" else name
            model, processor = tiny_model(method, encoder, **SMALLER.get(method, {}))
            task = processor.task
            model.config.encoder_name = "encoder"
            if name == "adapter":
                save_adapter(fit(add_lora(model, 4), processor, EXAMPLES), Path(name))
                processor.tokenizer.save_pretrained(name)
            else:
                fit(model, processor, as_task(EXAMPLES, task))
                pipeline(task, model=model, tokenizer=processor.tokenizer).save_pretrained(name)
            inputs = inputs_for(task)
            expected[name] = {
                "task": task,
                "inputs": inputs,
                "tuples": pipeline(task, model=name, backend="torch")(inputs),
            }
        Path(scratch, "reviews.txt").write_text("\n".join(TEXTS))
        for suffix in ("jsonl", "parquet", "csv", "xlsx"):
            main(["analyze", f"{scratch}/reviews.txt", "--model", "span_pair", "--output", f"output.{suffix}"])
    Path("expected.json").write_text(json.dumps(expected) + "\n")
