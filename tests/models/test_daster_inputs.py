"""DASTER's prior, part-of-speech tags, attention heat map and recipes."""

import json
import os
import runpy
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch
from loopback_hub import QuietHandler, loopback_hub, run_as_user, serve
from methods import tiny_model, training_batch
from methods.daster import SETTINGS, install_tiny_tagger
from samples import EXAMPLES, TEXTS, example, triplets, write_examples
from scripted import Scripted
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, pipeline

from hf_absa.models.daster import DasterConfig, DasterModel
from hf_absa.models.daster.attention_visualization import HeatMap, WordAttention
from hf_absa.models.daster.layers import POS_TAGS, pack_ids
from hf_absa.models.daster.prior import Prior, find_word_spans, parse_response
from hf_absa.pipelines.onnx_encoder import OnnxEncoder
from hf_absa.schema import Span, WordTuple
from hf_absa.training.recipe import train
from hf_absa.training.settings import parse_settings

RECIPE_DIRECTORY = Path(__file__).parents[2] / "recipes"
WORDS = ("Good", "soup", ",", "but", "the", "fish", "soup", "is", "n’t", "good")
POSITIVE_TRIPLET = WordTuple(Span(1, 2), Span(0, 1), "positive")
NEGATIVE_TRIPLET = WordTuple(Span(5, 7), Span(7, 10), "negative")


def create_scripted_llm(responses):
    """Return a language model that responds with the value of the first key that occurs in the prompt."""
    return Scripted(lambda prompt, seed: next(response for key, response in responses.items() if key in prompt))


def format_json_response(*labels):
    return json.dumps([dict(zip(("aspect", "opinion", "polarity"), label, strict=True)) for label in labels])


def copy_with_config(source, destination, **fields):
    file = shutil.copytree(source, destination, dirs_exist_ok=True) / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))
    return str(destination)


@pytest.fixture
def tagger_directory(tmp_path, monkeypatch):
    return install_tiny_tagger(monkeypatch, tmp_path / "nltk_data")


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ('Sure [1]:\n```json\n[ {"aspect": "a ] b"}, 3 ]\n```', [{"aspect": "a ] b"}]),
        ('{"triplets": [{"aspect": "a"}]}', [{"aspect": "a"}]),
        ("[]", []),
        ('[{"aspect": "a"', None),
        ('<think>It may be [{"aspect": "a"}]', None),
        ("positive", None),
    ],
)
def test_parse_response_returns_first_json_list(response, expected):
    assert parse_response(response) == expected


def test_find_word_spans_matches_complete_words():
    words = ("Good", "soup", "is", "n't", "GOOD", ".")
    assert find_word_spans(words, " good") == [(0, 1), (4, 5)]
    assert find_word_spans(words, "isn’t good.") == [(2, 6)]
    assert [find_word_spans(words, term) for term in ("sou", "oup", "", " ", None, ["soup"])] == [[]] * 6


def test_prior_intersects_views(caplog):
    labels = ("SOUP", "good", "Positive"), ("fish soup", "isn't good", "negative")
    unaligned = ("service", "good", "positive"), ("fish", "good", "mixed"), ("soup", None, "positive")
    responses = {
        "Nothing": "[]",
        "Broken": "I cannot.",
        "as a whole": f"<think>{format_json_response(('fish', 'Good', 'neutral'))}</think>"
        + format_json_response(*labels, *unaligned),
        "explicitly": format_json_response(labels[0], ("fish soup", "isn't good", "neutral"), *unaligned),
    }
    llm = create_scripted_llm(responses)
    prior = Prior(DasterConfig(prior_style="json"), llm)
    assert prior.predict_triplets([("Nothing",), WORDS, ("Broken",), WORDS]) == [
        [],
        [POSITIVE_TRIPLET],
        [],
        [POSITIVE_TRIPLET],
    ]
    assert prior.counts == {"replies": 4, "unusable": 1} and len(llm.prompts) == 4
    assert all(decoding.temperature == 0 for _, decoding in llm.calls)
    assert "1 of 3 responses from scripted have no JSON list" in caplog.text
    assert Prior(DasterConfig(prior_style="json", prior_views=["semantic"]), llm).predict_triplets([WORDS]) == [
        [POSITIVE_TRIPLET, NEGATIVE_TRIPLET]
    ]
    pairs = Prior(DasterConfig(prior_style="json", tasks=["aoe"]), llm).predict_triplets([WORDS])[0]
    assert NEGATIVE_TRIPLET._replace(polarity=None) in pairs


@pytest.mark.parametrize(
    ("changes", "expected", "num_questions"),
    [
        ({}, [POSITIVE_TRIPLET], 6),
        ({"Which feature": "service"}, [], 1),
        ({"first adjective": "fish"}, [], 4),
        ({"here?": "neutral"}, [], 6),
    ],
)
def test_prior_stops_questions_when_views_disagree(changes, expected, num_questions):
    responses = {"Which feature": "The soup.", "describes the soup?": "good", "opinion of the soup": "Positive"}
    responses |= {"first adjective": "Good", 'described as "Good"': "soup", "here?": "positive"}
    llm = create_scripted_llm(responses | changes)
    assert Prior(DasterConfig(), llm).predict_triplets([WORDS]) == [expected]
    assert len(llm.prompts) == num_questions


def test_prior_preserves_special_characters_in_sentence():
    words, llm = ('"', "{aspect}", "\\", "{", "0"), create_scripted_llm({"": "[]"})
    for style in ("json", "questions"):
        Prior(DasterConfig(prior_style=style), llm).predict_triplets([words])
    assert (
        json.loads(llm.prompts[0].partition("\n\nSentence: ")[2])
        == llm.prompts[1].partition("\n")[0]
        == " ".join(words)
    )


def test_prior_passes_token_limit_and_dtype(monkeypatch):
    llm, limits = create_scripted_llm({}), []
    monkeypatch.setattr(llm, "generate", lambda prompts, max_new_tokens, **_: limits.append(max_new_tokens) or ["[]"])
    for limit in (None, 50):
        Prior(
            DasterConfig(prior_style="json", prior_views=["sentiment"], llm_max_new_tokens=limit), llm
        ).predict_triplets([WORDS])
    assert limits == [4096, 50]
    monkeypatch.setattr("hf_absa.devices.has_native_bfloat16", lambda device: True)
    assert Prior(DasterConfig(llm_dtype="bfloat16")).llm.dtype == "bfloat16"


class ChatCompletionHandler(QuietHandler):
    def do_POST(self):
        self.server.requests.append(
            (self.headers["Authorization"], self.rfile.read(int(self.headers["Content-Length"])))
        )
        message = {"role": "assistant", "content": format_json_response(("screen", "sharp", "positive"))}
        self.reply({"choices": [{"message": message, "finish_reason": "stop"}]}, self.server.status)


@pytest.fixture
def server(monkeypatch, tmp_path):
    pytest.importorskip("openai")
    with serve(ChatCompletionHandler) as server:
        server.requests, server.status = [], 200
        for name, value in {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-dummy"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("HF_ABSA_CACHE", str(tmp_path / "cache"))
        yield server


def test_checkpoint_cannot_select_remote_language_model(trained_folder, server, tmp_path):
    fields = {"use_llm_prior": True, "prior_style": "json", "base_url": server.url}
    fields["task_specific_params"] = {"aste": {"llm": "openai:m"}}
    for llm in (server.url, str(tmp_path), "openai:m"):
        model_directory = copy_with_config(trained_folder("daster"), tmp_path / "model", llm=llm, **fields)
        with pytest.raises(ValueError, match="language model"):
            pipeline("aste", model=model_directory)(TEXTS[0])
    assert pipeline("aste", model=model_directory, model_kwargs={"use_llm_prior": False})(TEXTS[0])
    assert server.requests == []

    pipe = pipeline("aste", model=model_directory, llm="openai:m")
    assert triplets(pipe(TEXTS[0])) == [("screen", "sharp", "positive")]
    assert [key for key, _ in server.requests] == ["Bearer sk-dummy"] * 2
    server.status = 401
    with pytest.raises(RuntimeError, match="401"):
        pipe(TEXTS[1])
    with pytest.raises(ValueError, match="use_llm_prior=False"):
        pipeline("aste", model=str(trained_folder("daster")), llm="openai:m")


def test_pipeline_loads_local_prior_from_hub_without_key(trained_folder, tiny_encoder, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    config = GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1, bos_token_id=2, eos_token_id=3)
    for part in (GPT2LMHeadModel(config), tokenizer):
        part.save_pretrained(tmp_path / "llm")
    copy_with_config(trained_folder("daster"), tmp_path / "daster-14res", use_llm_prior=True, llm="org/llm")
    code = f"""import json, hf_absa, transformers
pipe = transformers.pipeline("aste", model="org/daster-14res")
print(json.dumps([pipe({TEXTS[0]!r}), pipe.text_processor.counts["replies"]]))"""
    with loopback_hub() as hub:
        for name in ("llm", "daster-14res"):
            hub.repos[f"org/{name}"] = {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()}
        variables = {"HF_TOKEN": "", "OPENAI_API_KEY": "", "HF_ABSA_CACHE": str(tmp_path / "cache")}
        predictions, response_count = run_as_user(code, hub, tmp_path / "home", **variables)
    assert triplets(predictions) == [("screen", "sharp", "positive")]
    assert response_count >= 1


def test_pos_ids_cover_all_tokens_and_have_no_initial_effect(tiny_encoder, tagger_directory):
    model, processor = tiny_model("daster", tiny_encoder, use_pos=True)
    noun, verb, adverb = (POS_TAGS.index(tag) + 1 for tag in ("NN", "VBZ", "RB"))
    [feature] = processor.featurize([("tea", "is", "n’t", "!")])
    assert feature["pos_ids"] == [0, noun, noun, noun, verb, adverb, adverb, adverb, 0, 0]
    batch = training_batch(model, processor, EXAMPLES)
    untagged = batch | {"pos_ids": torch.zeros_like(batch["pos_ids"])}
    loss = model.eval()(**batch).loss
    assert loss == model(**untagged).loss
    loss.backward()
    assert (
        model.pos_embeddings.weight.grad.any(1).nonzero().flatten().tolist() == batch["pos_ids"].unique()[1:].tolist()
    )
    with pytest.raises(ValueError, match="`pos_ids` is required"):
        model(**batch | {"pos_ids": None})


def test_onnx_graph_includes_pos_and_prompt_embeddings(tiny_encoder):
    model, processor = tiny_model("daster", tiny_encoder, use_pos=True)
    torch.nn.init.normal_(model.eval().pos_embeddings.weight)
    tokens, tags = torch.tensor([[2, 50, 51, 3]]), torch.tensor([[0, 1, len(POS_TAGS), 0]])
    ids = pack_ids(len(processor.tokenizer), tokens, tags, torch.tensor([[0, 15, 0, 0]]))
    embeddings = model.encoder.get_input_embeddings()(tokens)
    embeddings[0, 1:3] += model.pos_embeddings.weight[[1, -1]]
    embeddings[0, 1] += model.prompt_embeddings.weight[15]
    expected = model.encoder(inputs_embeds=embeddings).last_hidden_state
    for encoder in (model.get_token_encoder(), OnnxEncoder(model.get_token_encoder(), quantize=False)):
        torch.testing.assert_close(encoder(ids).last_hidden_state, expected, atol=1e-4, rtol=0)


def test_pipeline_reports_missing_tagger_before_prompting(tiny_encoder, tagger_directory, monkeypatch):
    shutil.rmtree(tagger_directory)
    model, processor = tiny_model("daster", tiny_encoder, use_pos=True, use_llm_prior=True)
    pipe = pipeline("aste", model=model, tokenizer=processor.tokenizer, llm=create_scripted_llm({}))
    with pytest.raises(OSError, match=r"python -m nltk\.downloader averaged_perceptron_tagger_eng"):
        pipe(TEXTS)
    monkeypatch.setitem(sys.modules, "nltk.tag", None)
    with pytest.raises(ImportError, match=r"pip install .hf-absa\[daster\]"):
        pipe(TEXTS)


def test_processor_loads_trained_nltk_tagger(tiny_encoder, tagger_directory):
    from nltk.tag import PerceptronTagger

    _, processor = tiny_model("daster", tiny_encoder, use_pos=True)
    [feature] = processor.featurize([("The", "soup", "was", "not", "good", ".")])
    assert type(processor.tagger) is PerceptronTagger
    assert processor.tagger.model.weights and not processor.tagger.tagdict  # The tags come from the trained weights.
    assert [POS_TAGS[pos_id - 1] for pos_id in feature["pos_ids"][1:-1]] == ["DT", "NN", "VBD", "RB", "JJ", "."]


def test_pretrained_nltk_tagger_uses_pos_tags(tiny_encoder):
    _, processor = tiny_model("daster", tiny_encoder, use_pos=True)
    try:
        tagger = processor.tagger
    except (ImportError, OSError) as error:
        pytest.skip(str(error))
    assert set(tagger.classes) == set(POS_TAGS)
    [feature] = processor.featurize([("The", "soup", "was", "n’t", "good")])
    tags = [POS_TAGS[feature["pos_ids"][index] - 1] for index in feature["boundaries"][:-1]]
    assert tags == ["DT", "NN", "VBD", "RB", "JJ"]


def test_aoe_model_has_no_polarity_steps(tiny_encoder):
    model, processor = tiny_model("daster", tiny_encoder, tasks=["aoe"], span_threshold=-9)
    pairs = [example(TEXTS[0], ("screen", "sharp", None))]
    model(**training_batch(model, processor, pairs)).loss.backward()
    assert list(model.step_heads.heads) == ["0", "2", "3", "4"]
    assert all(weight.grad.any() for weight in model.step_heads.parameters())
    predictions = pipeline("aoe", model=model, tokenizer=processor.tokenizer)("Sharp screen")
    assert predictions and all(item.get("polarity") is None for item in predictions)
    model, processor = tiny_model("daster", tiny_encoder)
    with pytest.raises(ValueError, match="no polarity"):
        training_batch(model, processor, pairs)


def test_attention_pools_encoder_weights_by_word(trained_folder):
    pipe = pipeline("aste", model=str(trained_folder("daster")), backend="torch")
    first, second = pipe.attention("The tea is sharp. We left.").sentences
    assert (first.words, second.words) == (("The", "tea", "is", "sharp", "."), ("We", "left", "."))
    assert pipe.model.encoder.config._attn_implementation == "sdpa"
    batch = pipe.text_processor.collate(pipe.text_processor.featurize([first.words]))
    assert pipe.model(**batch).attentions is None
    token_weights = pipe.model(**batch, output_attentions=True).attentions[-1][0].mean(0)
    tea_weights = torch.stack([part.sum() for part in token_weights[2:5, 1:-1].split([1, 3, 1, 1, 1], dim=1)])
    assert first.weights[1] == pytest.approx((tea_weights / tea_weights.sum()).tolist(), abs=1e-6)
    assert pipe.attention("").sentences == []
    with pytest.raises(ValueError, match="`layer` must be from -1 to 0"):
        pipe.attention("Tea", layer=1)


def test_heat_map_escapes_words():
    words, tags, texts = ("<b>", '"&amp;', "</table>"), set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(HeatMap([WordAttention(words, [[0.5, 0.25, 0.25]] * 3)]).to_html())
    assert tags == {"meta", "title", "style", "table", "tr", "th", "td"}
    assert texts[2:] == [*words, *words]


@pytest.mark.parametrize("name", ["paper", "cpu"])
def test_recipe_uses_local_language_model(name):
    settings = parse_settings(RECIPE_DIRECTORY / "configs" / "daster" / f"{name}.yaml", [])
    assert Prior(DasterConfig(**settings.model)).llm.name == "google/flan-t5-base"


def test_recipe_saves_only_name_of_remote_language_model(tiny_encoder, tagger_directory, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, rows in (("train", EXAMPLES[:4]), ("validation", EXAMPLES[4:5]), ("test", EXAMPLES[5:])):
        write_examples(Path("toy", f"{split}.jsonl"), rows)
    flags = f"--encoder {tiny_encoder} --benchmark toy --epochs 1 --min-f1 0 --threads 1 --precision fp32".split()
    monkeypatch.setattr(sys, "argv", ["train", *flags, "--model", '{llm: "openai:m", prior_style: json}'])
    monkeypatch.setenv("HF_ABSA_LLM", "")  # The recipe sets this variable, and monkeypatch restores it.
    runpy.run_path(str(RECIPE_DIRECTORY / "train_daster.py"), run_name="__main__")
    model_directory = Path("runs/daster/toy/paper/seed-1/model")
    assert json.loads((model_directory / "config.json").read_text())["llm"] == "openai:m"
    assert len(server.requests) == len(EXAMPLES) + 1  # One per sentence, plus the one second view.
    saved = b"".join(
        file.read_bytes() for file in [*model_directory.iterdir(), Path("results/daster/toy/paper/seed-1.json")]
    )
    assert os.environ["OPENAI_API_KEY"].encode() not in saved and server.url.encode() not in saved


def test_recipe_trains_on_pair_benchmark(shared_data, tiny_encoder, tmp_path):
    flags = {"benchmark": "towe/15res", "encoder": tiny_encoder, "model": json.dumps(SETTINGS), "train-fraction": 0.02}
    flags |= {"epochs": 1, "min-f1": 0, "output-dir": tmp_path / "run", "results-dir": tmp_path, "precision": "fp32"}
    settings = parse_settings(
        RECIPE_DIRECTORY / "configs/daster/paper.yaml", [f"--{key}={value}" for key, value in flags.items()]
    )
    assert pipeline("aoe", model=str(train(DasterModel, settings))).model.config.tasks == ["aoe"]
    assert "f1" in json.loads((tmp_path / "daster/towe/15res/paper/seed-1.json").read_text())["test"]
