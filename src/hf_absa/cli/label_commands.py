"""The commands that read labelled data: `train`, `evaluate` and `push`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option, Typer

from hf_absa.bundle import DEFAULT_INITIAL_MODEL
from hf_absa.cli.options import Device, Encoding, Sheet, TextColumn, get_options
from hf_absa.cli.terminal import print_line, print_message
from hf_absa.errors import InvalidValueError, LabelError
from hf_absa.schema import TASKS

if TYPE_CHECKING:
    from hf_absa.data.validation import Labels

_LABELS_HELP = (
    "A spreadsheet, JSON Lines, a Label Studio or doccano export, SemEval XML, #### lines, PyABSA's .apc or .atepc, "
    "a directory of splits, a Hub dataset or a benchmark."
)
Task = Literal[*TASKS]  # type: ignore[valid-type]
SkipErrors = Annotated[bool, Option("--skip-errors", help="Skip each text whose labels have an error.")]
KeepUnlabelled = Annotated[
    bool, Option("--keep-unlabelled", help="Use doccano rows with no label as texts with no tuple.")
]

app = Typer()


@app.command("train")
def run_train(
    context: Context,
    labels: Annotated[str, Argument(metavar="LABELS", help=_LABELS_HELP)],
    output: Annotated[Path, Option(metavar="DIR", help="The directory for the model.")],
    start: Annotated[
        str, Option("--from", metavar="MODEL", help="A bundled model, or a checkpoint or encoder by Hub id or path.")
    ] = DEFAULT_INITIAL_MODEL,
    task: Annotated[Task | None, Option(metavar="NAME", help=f"{', '.join(TASKS)} (default: the labels').")] = None,
    keep_worse: Annotated[bool, Option("--keep-worse", help="Save even if the score is below MODEL's.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model, or a different unfinished run.")] = False,
    epochs: Annotated[float | None, Option(help="Passes over the labels (default: more for fewer labels).")] = None,
    learning_rate: Annotated[float | None, Option(help="The encoder's learning rate (default: by its size).")] = None,
    folds: Annotated[int | None, Option(help="How many of 5 folds to validate on (default: 200 sentences).")] = None,
    seed: Annotated[int, Option(help="The random seed.")] = 1,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    skip_errors: SkipErrors = False,
    keep_unlabelled: KeepUnlabelled = False,
) -> None:
    """Fine-tune a model on your own labels.

    Validate the labels, train, and print the scores before and after on held-out texts. A model that scores lower
    than before is not saved. Run the same command again to resume an interrupted run.
    """
    from transformers.utils import logging

    from hf_absa.training.fine_tuning import train

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    options = get_options(context, "task", "keep_worse", "overwrite", "epochs", "learning_rate", "folds", "seed")
    result = train(_load_labels(labels, context), output, start=start, on_note=print_message, **options)
    for line in result.format_lines():
        print_line(line)
    if result.folder is None:
        raise InvalidValueError("No model was saved. Check or add labels, or pass --keep-worse to save it anyway.")
    print_line(f"Wrote {output}. Load it with pipeline({result.task!r}, model={str(output)!r}).")


@app.command("evaluate")
def run_evaluate(
    context: Context,
    model: Annotated[str, Argument(metavar="MODEL", help="A bundled model, a Hub id or a directory.")],
    data: Annotated[str, Argument(metavar="DATA", help=_LABELS_HELP)],
    against: Annotated[str | None, Option(metavar="MODEL", help="A model to compare with by paired bootstrap.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Default: test, validation, or the only split.")] = None,
    task: Annotated[
        Task | None, Option(metavar="NAME", help=f"{', '.join(TASKS)} (default: the labelled elements in both models).")
    ] = None,
    examples: Annotated[int, Option(metavar="N", help="The number of examples per error class.")] = 3,
    backend: Annotated[Literal["onnx", "torch"] | None, Option(help="Default: the fastest for the device.")] = None,
    device: Device = None,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    skip_errors: SkipErrors = False,
    keep_unlabelled: KeepUnlabelled = False,
) -> None:
    """Score a model on labelled data, or compare two.

    Print the scores, the sub-task scores, and the error classes with examples.
    """
    from hf_absa.evaluation.model_evaluation import evaluate_model

    options = get_options(context, "against", "split", "task", "device", "backend")
    result = evaluate_model(model, _load_labels(data, context), **options)
    for line in result.format_lines(examples):
        print_line(line)


@app.command("push")
def run_push(
    context: Context,
    source: Annotated[str, Argument(metavar="SOURCE", help="A model directory, labels, a benchmark or a metric.")],
    repo_id: Annotated[str, Argument(metavar="ORG/NAME", help="The repository.")],
    public: Annotated[bool, Option("--public", help="Make a new repository public (default: private).")] = False,
    subset: Annotated[str | None, Option(metavar="NAME", help="The labels' subset name (default: default).")] = None,
    credit: Annotated[str | None, Option(metavar="TEXT", help="The labels' authors and the texts' source.")] = None,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    skip_errors: SkipErrors = False,
    keep_unlabelled: KeepUnlabelled = False,
) -> None:
    """Upload a model, a dataset or a metric to the Hugging Face Hub.

    A card is generated. Log in first with `hf auth login`, or set HF_TOKEN.
    """
    from httpx2 import TransportError

    from hf_absa.publishing import detect_source_type, push

    artifact = _load_labels(source, context) if detect_source_type(source) == "labels" else source
    try:
        commit = push(artifact, repo_id, private=not public, subset=subset, credit=credit)
    except TransportError as error:
        raise OSError(f"Cannot reach the Hub ({error}).") from error
    print_line(f"Pushed to {commit.repo_url}")


def _load_labels(source: str, context: Context) -> "Labels":
    """Read the labels with the command's options, and print each validation issue to standard error."""
    from hf_absa.data.loading import read_labels

    options = get_options(context, "text_column", "encoding", "sheet", "skip_errors", "keep_unlabelled")
    try:
        labels = read_labels(source, **options)
    except LabelError as error:
        for issue in error.problems:
            print_message(str(issue))
        raise InvalidValueError(error.summary) from None
    for issue in labels.problems:
        print_message(f"{issue} Its text is skipped." if issue.is_error else str(issue))
    split_sizes = (
        f"{len(rows):,} {split} texts with {sum(len(row['tuples']) for row in rows):,} tuples"
        for split, rows in labels.splits.items()
    )
    print_message(f"Read {', '.join(split_sizes) or 'no text'}, for the task {labels.task}.")
    return labels
