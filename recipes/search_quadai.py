"""QuadAI's grid search, on validation data only. Other flags are those of `train_quadai.py`. A rerun resumes."""

import argparse
import json
from itertools import product
from pathlib import Path

from hf_absa.models.quadai import QuadAiModel
from hf_absa.training.recipe import set_up, train
from hf_absa.training.settings import parse_settings

PAPER_CONFIG = Path(__file__).parent / "configs" / "quadai" / "paper.yaml"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--bins", type=int, nargs="+", default=[7, 11, 21, 31])
    parser.add_argument("--loss-weights", type=float, nargs="+", default=[0.2, 0.5, 1])
    parser.add_argument("--regression-weights", type=float, nargs="+", default=[0.3, 0.4, 0.5])
    grid, recipe_flags = parser.parse_known_args(argv)
    settings = parse_settings(PAPER_CONFIG, recipe_flags)
    if settings.push_to_hub:
        parser.error("--push-to-hub needs one model. Pass it to train_quadai.py with the selected settings.")
    set_up(settings)
    rows = []
    # `regression_weight` is selected after training, so its values need no separate runs.
    for bins, weight in product(grid.bins, grid.loss_weights):
        fields = {"num_bins": bins, "classification_loss_weight": weight}
        name = f"{settings.name}-bins-{bins}-loss-{weight}"
        updates = {"name": name, "test": [], "output_dir": settings.output_dir and settings.output_dir / name}
        updates["model"] = settings.model | fields | {"regression_weight_grid": grid.regression_weights}
        directory = train(QuadAiModel, settings.model_copy(update=updates))
        if (directory / "config.json").is_file():  # Other processes may get here before it is written.
            report = json.loads((directory / "config.json").read_text(encoding="utf-8"))["dev_report"]
            rows.append((round(report["scores"]["hybrid"]["rmse_va"], 4), bins, weight, report["regression_weight"]))
    print("| Validation RMSE_VA | num_bins | classification_loss_weight | regression_weight |\n|---|---|---|---|")
    for row in sorted(rows):
        print(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
