"""Write the sentences that the large teachers label into runs/data/unlabelled."""

import argparse
from pathlib import Path

from hf_absa.data.decontamination import HeldOutSentences
from prepare_feedback import parse_rows, read_corpus, read_texts

OUTPUT_DIRECTORY = Path("runs/data/unlabelled")
MAX_LENGTH = 250
BENCHMARK_PREFIXES = ("semeval", "mams")


def prepare_sentences(data_directory: Path) -> None:
    feedback = data_directory / "feedback"
    evaluation_files = [file for file in feedback.glob("*/*.jsonl") if file.stem != "train"]
    held_out = HeldOutSentences(read_texts([*evaluation_files, *data_directory.glob("cases/*.jsonl")]))
    labelled_sources = {row["source"] for row in parse_rows((feedback / "english/train.jsonl").read_text("utf-8"))}
    texts: dict[str, list[str]] = {"english": [], "multilingual": []}
    for row in read_corpus(data_directory / "corpus" / "corpus.tar.xz").values():
        source, text = row["source"], row["text"]
        # Only the name of a source in another language has a dot, as in `fr.bank` and `m-absa.de`.
        is_english = "." not in source
        is_selected = not is_english or source in labelled_sources or source.startswith(BENCHMARK_PREFIXES)
        if is_selected and len(text) <= MAX_LENGTH and text not in held_out:
            texts["english" if is_english else "multilingual"].append(text)
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, lines in texts.items():
        (OUTPUT_DIRECTORY / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
        print(f"Wrote {len(lines)} sentences to {OUTPUT_DIRECTORY / name}.txt.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="It contains feedback/, corpus/ and cases/.")
    prepare_sentences(parser.parse_args().data_directory)
