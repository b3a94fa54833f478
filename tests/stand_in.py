"""A stub model that predicts a triplet for each occurrence of "X is Y".

As a script, it runs `hf-absa` on the stub without importing PyTorch, and reads these environment variables:

- `KILL_AT=POINT:N` kills the process at the Nth call of that point's function.
- `MAX_FILE_BYTES` limits the size of each written file.
- `SENTENCE_LOG` makes each process append its input sentences to the file `SENTENCE_LOG.RANK`.
"""

import os
import signal
import sys
from itertools import count
from types import SimpleNamespace

from hf_absa.schema import Span, make_tuple
from hf_absa.text.segments import split_segments

NEGATIVE_OPINIONS = ("bad", "weak", "slow", "broken")


def predict(texts, implicit=True):
    """Process one segment at a time, as a real model does. "It" is an implicit aspect."""

    def extract_triplets(text):
        for segment in split_segments(text, lambda word: 1, 1000):
            for index in range(1, len(segment.words) - 1):
                aspect, verb, opinion = segment.words[index - 1 : index + 2]
                if verb == "is" and (implicit or aspect != "It"):
                    aspect_span = None if aspect == "It" else segment.get_character_span(Span(index - 1, index))
                    opinion_span = segment.get_character_span(Span(index + 1, index + 2))
                    polarity = "negative" if opinion in NEGATIVE_OPINIONS else "positive"
                    yield make_tuple(text, aspect_span, opinion_span, polarity=polarity, score=0.5)

    return [list(extract_triplets(text)) for text in texts]


class Pipeline:
    def __init__(self, function=predict, implicit_terms=("aspect",), fingerprint=None, languages=None):
        self.function = function
        self.fingerprint = fingerprint
        self.model = SimpleNamespace(config=SimpleNamespace(implicit_terms=implicit_terms, languages=languages))

    def __call__(self, texts, implicit):
        return self.function(texts, implicit)


def _log_and_predict(texts, implicit):
    with open(f"{os.environ['SENTENCE_LOG']}.{os.environ.get('RANK', 0)}", "a", encoding="utf-8") as log:
        log.writelines(f"{text}\n" for text in texts)
    return predict(texts, implicit)


def _kill_at_call(owner, name, call_number):
    original, calls = getattr(owner, name), count(1)

    def call_or_kill(*args, **kwargs):
        if next(calls) == call_number:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **kwargs)

    setattr(owner, name, call_or_kill)


def _run_cli():
    pipeline = Pipeline(_log_and_predict if "SENTENCE_LOG" in os.environ else predict)
    sys.modules["hf_absa.loading"] = SimpleNamespace(load_predictor=lambda task, **options: pipeline)

    from hf_absa.analysis import Summary, job
    from hf_absa.analysis.checkpoint import AnalysisCheckpoint
    from hf_absa.cli.main import main

    job.CHUNK_ROWS = 10
    if "KILL_AT" in os.environ:
        point, call_number = os.environ["KILL_AT"].split(":")
        kill_points = {
            "predict": (pipeline, "function"),
            "write": (Summary, "add"),
            "rename": (os, "replace"),
            "cleanup": (AnalysisCheckpoint, "__exit__"),
        }
        _kill_at_call(*kill_points[point], int(call_number))
    if "MAX_FILE_BYTES" in os.environ:
        import resource

        from hf_absa.text.languages import load_identifier

        load_identifier()  # It decompresses its model to a temporary file that exceeds the limit.
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(os.environ["MAX_FILE_BYTES"]),) * 2)
    return main()


if __name__ == "__main__":
    sys.exit(_run_cli())
