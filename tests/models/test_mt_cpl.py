"""MT-CPL's chains, vote and training."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from loopback_hub import QuietHandler, serve
from methods import tiny_model
from methods.mt_cpl import backbone
from samples import EXAMPLES, as_task, example, inputs_for, write_examples
from scripted import Scripted
from transformers import pipeline

from hf_absa.base.processing import AnnotationScheme
from hf_absa.llm.local import LiveLanguageModel
from hf_absa.models.mt_cpl import MtCplConfig, MtCplModel, MtCplProcessor, zero_shot
from hf_absa.models.mt_cpl.prompts import CHAINS, ChainState, PromptBuilder
from hf_absa.models.mt_cpl.reasoning import vote_on_polarity
from hf_absa.schema import POLARITIES
from hf_absa.training.recipe import train
from hf_absa.training.settings import parse_settings

ROW = {"text": "The soup was cold.", "aspects": ["soup"]}
CONFIGS = Path(__file__).parents[2] / "recipes" / "configs" / "mt_cpl"


def is_polarity_prompt(prompt):
    return prompt.endswith("positive, negative or neutral?")


def get_polarities(rows):
    return [[item["polarity"] for item in row] for row in rows]


def create_chain_stub(*labels):
    """Return a stub that answers step 3 with each chain's label, identified by the statement of its step 1."""

    def generate_response(prompt, seed):
        if not is_polarity_prompt(prompt):
            return "second" if "common sense" in prompt else "first"
        statements = [steps[0].statement.format(answer="first") for steps in CHAINS.values()]
        return next(label for label, statement in zip(labels, statements, strict=True) if statement in prompt)

    return Scripted(generate_response)


def test_chains_batch_each_step_and_pass_on_answers_only():
    llm = create_chain_stub("negative", "neutral", "negative", "positive")
    [item] = zero_shot(llm=llm, domain="diner", answer_lengths=[5, 7])(ROW, return_reasoning=True)
    assert (item["polarity"], item["score"]) == ("negative", 0.5)
    assert list(item["reasoning"]) == list(CHAINS)
    assert item["reasoning"]["experiential"] == {"answers": ["first", "second"], "polarity": "neutral"}
    assert [(len(prompts), decoding.max_new_tokens) for prompts, decoding in llm.calls][:2] == [(4, 5), (4, 7)]
    assert "review of a diner" in llm.calls[0][0][1]
    assert all(prompt.count("?") == 1 and "first" in prompt and "second" in prompt for prompt in llm.calls[2][0])


@pytest.mark.parametrize(
    ("third_label", "options", "chain_count"),
    [("negative", {}, 3), ("neutral", {}, 4), ("negative", {"early_exit": False}, 4)],
)
def test_early_exit_skips_fourth_chain_if_vote_is_decided(third_label, options, chain_count):
    llm = create_chain_stub("negative", "negative", third_label, "positive")
    assert zero_shot(llm=llm)(ROW, **options)[0]["polarity"] == "negative"
    assert len(llm.prompts) == 3 * chain_count


@pytest.mark.parametrize(("chains", "prompt_count"), [([], 1), (["progressive"], 3)])
def test_baselines_send_expected_prompt_count(chains, prompt_count):
    llm = Scripted(lambda prompt, seed: "Negative.")
    assert zero_shot(llm=llm, chains=chains)(ROW)[0]["polarity"] == "negative"
    assert len(llm.prompts) == prompt_count


def test_vote_on_polarity_resolves_ties_by_probability_then_chain_order():
    def make_probabilities(*values):
        return dict(zip(POLARITIES, values, strict=True))

    positive, negative, neutral = (make_probabilities(*row) for row in ((0.5, 0.4, 0.1), (0.1, 0.9, 0), (0, 0, 1)))
    counts = Counter()
    prediction = vote_on_polarity([positive, positive, negative, negative], counts)
    assert prediction == {"polarity": "negative", "score": pytest.approx(0.65)}
    assert vote_on_polarity([positive, positive, negative, neutral], counts)["polarity"] == "positive"
    assert counts == {"votes": 2, "ties": 1, "abstentions": 0}
    assert vote_on_polarity([neutral, {}, make_probabilities(1, 0, 0)], counts)["polarity"] == "neutral"


def test_chains_abstain_on_unparsable_response():
    assert zero_shot(llm=create_chain_stub("?", "?", "positive", "?"))(ROW)[0]["polarity"] == "positive"
    [item] = zero_shot(llm=create_chain_stub(*"????"))(ROW)
    assert (item["polarity"], item["score"], item["abstained"]) == ("neutral", 0, True)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("**Negative**, not positive", "negative"),
        ("I would say neutral.", "neutral"),
        ("Either positive or negative", None),
        ("<think>positive</think>neutral", "neutral"),
        ("<think>positive", None),
    ],
)
def test_direct_prompt_parses_label_from_response(response, expected):
    [item] = zero_shot(llm=Scripted(lambda prompt, seed: response), chains=[])(ROW, return_reasoning=True)
    assert item["reasoning"] == {"direct": {"answers": [], "polarity": expected}}


@pytest.mark.parametrize(("has_probabilities", "expected"), [(False, "bad"), (True, "awful")])
def test_self_consistency_selects_most_probable_majority_answer(has_probabilities, expected):
    def generate_response(prompt, seed):
        if is_polarity_prompt(prompt):
            return "positive" if "nice" in prompt else "negative"
        return "so" if "common sense" in prompt else ["nice", "bad", "awful"][seed]

    llm = Scripted(generate_response)
    token_scores = {"nice": [-0.1], "bad": [-2], "awful": [-1, -1, -1]}
    if has_probabilities:
        llm.log_probabilities = lambda prompts, rows: [
            [token_scores.get(response) or [0 if response == generate_response(prompt, 0) else -5] for response in row]
            for prompt, row in zip(prompts, rows, strict=True)
        ]
    pipe = zero_shot(llm=llm, chains=["keyword"], num_samples=3, sample_temperature=0.5)
    assert pipe(ROW, return_reasoning=True)[0]["reasoning"]["keyword"]["answers"] == [expected, "so"]
    assert {decoding.temperature for _, decoding in llm.calls} == {0.5}


def test_prompt_builder_truncates_answers_but_not_question():
    builder = PromptBuilder("", lambda prompt: len(prompt.split()), 40)
    prompt = builder.build_polarity_prompt(ChainState(ROW["text"], "soup", "keyword", ("short", "long " * 100)))
    assert 35 < len(prompt.split()) <= 40 and ROW["text"] in prompt and "short" in prompt and is_polarity_prompt(prompt)

    llm = Scripted(lambda prompt, seed: "neutral")
    text = "We left. " * 500 + "The {soup} was cold, like the other {soup}. " + "We left. " * 500
    zero_shot(llm=llm, max_input_length=128)({"text": text, "aspects": [(text.rindex("soup"), text.rindex("}"))]})
    assert all("other {[soup]}" in prompt and len(prompt) <= 128 * 4 for prompt in llm.prompts)


def test_zero_shot_uses_remote_endpoint(monkeypatch):
    pytest.importorskip("openai")

    class ChatHandler(QuietHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.reply(
                {"choices": [{"message": {"role": "assistant", "content": "negative"}, "finish_reason": "stop"}]}
            )

    with serve(ChatHandler) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        assert zero_shot(llm="openai:some-model")(ROW)[0]["polarity"] == "negative"


@pytest.mark.parametrize("settings", [{}, {"num_samples": 3}, {"bf16": True}])
def test_zero_shot_labels_are_independent_of_batching_and_early_exit(tiny_encoder, settings):
    pipe, rows = zero_shot(str(backbone(tiny_encoder)), answer_lengths=[10, 3], **settings), inputs_for("asc")[:3]
    expected = pipe(rows, return_reasoning=True)
    assert all(len(chain["answers"]) == 2 for chain in expected[0][0]["reasoning"].values())
    for actual in ([pipe(row, batch_size=1) for row in rows], pipe(rows)):
        assert get_polarities(actual) == get_polarities(expected)


def test_label_log_probabilities_equal_negative_model_loss(tiny_encoder):
    model, processor = tiny_model("mt_cpl", tiny_encoder)
    prompts, responses = ["the soup was weak", "kind"], ["neutral", "zebra"]
    scores = LiveLanguageModel(model.encoder.eval(), processor.tokenizer).log_probabilities(prompts, [responses] * 2)
    for prompt, row in zip(prompts, scores, strict=True):
        for response, tokens in zip(responses, row, strict=True):
            labels = torch.tensor([processor.prompt_encoder(response)[:-1]])
            loss = model.encoder(torch.tensor([processor.prompt_encoder(prompt)]), labels=labels).loss
            assert sum(tokens) / len(tokens) == pytest.approx(-loss.item(), abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "step_1_count", "step_2_count"),
    [({}, 4, 4), ({"revise_steps": [1]}, 4, 0), ({"revise_steps": [2]}, 0, 4), ({"chains_per_example": 1}, 1, 1)],
)
def test_start_epoch_builds_one_prompt_per_chain_and_step(tiny_encoder, settings, step_1_count, step_2_count):
    model, processor = tiny_model("mt_cpl", tiny_encoder, chains=list(CHAINS), rationale_source="frozen", **settings)
    processor.llm_override = Scripted(lambda prompt, seed: "room" if "common sense" in prompt else "case")
    features = processor.build_training_features(as_task(EXAMPLES[:1], "asc"), AnnotationScheme())
    processor.start_epoch(model, features, 0, 0)
    prompts = [processor.tokenizer.decode(feature["input_ids"]) for feature in features]
    assert len(set(prompts)) == len(prompts) and all("case" in prompt for prompt in prompts)
    assert sum("room" not in prompt for prompt in prompts) == step_1_count
    assert sum("room" in prompt for prompt in prompts) == step_2_count
    labels = processor.tokenizer.batch_decode(processor.collate(features)["labels"], skip_special_tokens=True)
    assert set(labels) == {"positive"}


@pytest.fixture
def recipe_flags(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    held_out_rows = [
        example("Our case is lovely.", ("case", "lovely", "positive")),
        example("A weak soup!", ("soup", "weak", "negative")),
    ]
    for split, rows in (("train", EXAMPLES), ("validation", held_out_rows[:1]), ("test", held_out_rows[1:])):
        write_examples(Path("toy", f"{split}.jsonl"), as_task(rows, "asc"))
    flags = ["--benchmark", "toy", "--task", "asc", "--precision", "fp32", "--min-f1", "0", "--epochs", "2"]
    return [*flags, "--encoder", str(backbone(tiny_encoder)), "--model", "{answer_lengths: [2, 2], bf16: false}"]


@pytest.mark.parametrize(
    ("config", "epochs", "weights"),
    [("paper", [0, 1], "model.safetensors"), ("cpu", [0, 1], "adapter"), ("zero-shot", [], "model.safetensors")],
)
def test_recipe_trains_records_and_saves_model(recipe_flags, tiny_encoder, monkeypatch, config, epochs, weights):
    monkeypatch.setenv("HF_ABSA_LLM", str(backbone(tiny_encoder)))
    started_epochs, start_epoch = [], MtCplProcessor.start_epoch

    def record_epoch(processor, model, features, epoch, seed):
        started_epochs.append(epoch)
        start_epoch(processor, model, features, epoch, seed)

    monkeypatch.setattr(MtCplProcessor, "start_epoch", record_epoch)
    model_directory = train(MtCplModel, parse_settings(CONFIGS / f"{config}.yaml", recipe_flags))
    assert started_epochs == epochs and (model_directory / weights).exists()
    record = json.loads(Path(f"results/mt_cpl/toy/{config}/seed-1.json").read_text())
    assert {"accuracy", "macro_f1"} <= set(record["test"]) and record["test"]["counts"]["votes"] == 1
    assert "| Data | Accuracy | Macro-F1 |" in (model_directory / "README.md").read_text()
    assert pipeline("asc", model=str(model_directory))(ROW)[0]["polarity"] in POLARITIES


@pytest.mark.parametrize(
    "settings",
    [{"chains": ["keyword"] * 2}, {"revise_steps": [3]}, {"rationale_source": "x"}, {"chains_per_example": 5}],
)
def test_config_error_names_invalid_field(settings):
    with pytest.raises(ValueError, match=f"`{next(iter(settings))}` must be"):
        MtCplConfig(**settings)


def test_pipeline_rejects_llm_for_online_model(tiny_encoder):
    model, processor = tiny_model("mt_cpl", tiny_encoder)
    with pytest.raises(ValueError, match="does not use `llm`"):
        pipeline("asc", model=model, tokenizer=processor.tokenizer, llm="openai:some-model")
