"""`evaluate_model`, the comparison of predictions, and threshold selection."""

import numpy as np
import pytest
from samples import EXAMPLES, as_task, example, write_examples

import hf_absa
from hf_absa.cli.main import main
from hf_absa.evaluation.comparison import compare_predictions
from hf_absa.evaluation.scoring import EvaluationDataset, select_threshold
from hf_absa.metrics import bootstrap


def test_evaluate_model_returns_scores_errors_and_comparison(trained_folder, tmp_path, capsys):
    model = trained_folder("span_pair")
    mislabelled = example("An average room.", ("room", "average", "negative"))
    data = write_examples(tmp_path / "gold.jsonl", [*EXAMPLES[:4], mislabelled])
    result = hf_absa.evaluate_model(model, data, against=trained_folder("lm_sodp"))
    assert result.scores["f1"] == result.comparison.second.value == pytest.approx(6 / 7)
    assert result.subtasks["aoe"]["f1"] == 1 and [error.row for error in result.errors["polarity"]] == [4]
    assert result.comparison.difference == ((0, 0, 0), 1)
    assert main(["evaluate", str(model), str(data)]) == 0
    assert "predicted (room, average, neutral); gold (room, average, negative)" in capsys.readouterr().out
    result = hf_absa.evaluate_model(trained_folder("mt_cpl"), data)
    assert (result.task, result.comparison.second.value) == ("asc", pytest.approx(6 / 7)) and "text 5" in str(result)
    with pytest.raises(ValueError, match="cannot be scored on aste"):
        hf_absa.evaluate_model(trained_folder("quadai"), data)


@pytest.mark.parametrize("task", ["aste", "dimaste", "dimasr"])
def test_compare_predictions_estimates_interval_of_primary_metric(task):
    dataset = EvaluationDataset("", as_task(EXAMPLES, task), task=task)
    predictions = [[item | {"valence": 5.0, "polarity": "positive"} for item in row] for row in dataset.references]
    result = compare_predictions(dataset, predictions, dataset.references)
    assert result.second.value == pytest.approx(dataset.score(predictions)[dataset.primary_metric])
    assert result.second.low < result.second.value < result.second.high and result.gain < 0


def test_estimate_difference_pairs_resamples():
    baseline = np.array([[index % 2, 1] for index in range(400)], dtype=float)
    candidate = baseline.copy()
    candidate[:24:2, 0] = 1
    assert bootstrap.estimate_score(baseline) == pytest.approx((0.5, 0.451, 0.549), abs=0.01)
    estimate, p_value = bootstrap.estimate_difference(baseline, candidate)
    assert estimate.value == pytest.approx(0.03) and estimate.low > 0 and p_value < 0.01


def test_select_threshold_respects_max_false_positive_rate():
    rows = [EXAMPLES[0], EXAMPLES[2], EXAMPLES[4]]
    predictions = [[row["tuples"][0] | {"score": score}] for row, score in zip(rows, [0.9, 0.3, 0.4], strict=True)]
    dataset = EvaluationDataset("toy", [*rows[:2], example(rows[2]["text"])])
    assert select_threshold([dataset], [predictions], [0.2, 0.6], 1) == (0.2, 0.8)
    assert select_threshold([dataset], [predictions], [0.2, 0.6], 0.1) == (0.6, pytest.approx(2 / 3))
