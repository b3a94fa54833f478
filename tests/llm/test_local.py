"""`LocalLanguageModel` on tiny random models, compared with unbatched `transformers` calls."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from hf_absa.errors import InvalidValueError
from hf_absa.llm.local import LocalLanguageModel
from hf_absa.llm.parsing import extract_answer
from hf_absa.llm.prompts import PromptEncoder

PROMPTS = ["good soup", "the waiter was very slow", "ok", "dim screen"]
TEMPLATE = "<user>{{ messages[0].content }}</s>{% if add_generation_prompt %}<bot>{% endif %}"


def make_tokenizer(chat):
    tokens = ["<pad>", "</s>", "<unk>", *"abcdefghijklmnopqrstuvwxyz </>"]
    backend = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], unk_id=2))
    backend.normalizer, backend.decoder = normalizers.NFKC(), decoders.Fuse()
    backend.pre_tokenizer = pre_tokenizers.Split(" ", "isolated")
    backend.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", unk_token="<unk>", model_max_length=64
    )
    tokenizer.add_tokens(["<user>", "<bot>"])
    tokenizer.chat_template = TEMPLATE if chat else None
    return tokenizer


@pytest.fixture(scope="module", params=["causal", "seq2seq"])
def checkpoint(request, tmp_path_factory):
    torch.manual_seed(0)
    tokenizer = make_tokenizer(chat=request.param == "causal")
    common = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 0}
    if request.param == "causal":
        config = transformers.GPT2Config(
            n_embd=16, n_layer=1, n_head=2, n_positions=64, initializer_range=1.0, **common
        )
        model = transformers.GPT2LMHeadModel(config)
    else:
        sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(decoder_start_token_id=0, initializer_factor=5.0, **sizes, **common)
        model = transformers.T5ForConditionalGeneration(config)
    directory = tmp_path_factory.mktemp(request.param)
    model.generation_config.no_repeat_ngram_size = 1
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory, model.eval(), tokenizer


def test_generate_matches_unbatched_greedy_search(checkpoint):
    directory, model, tokenizer = checkpoint
    expected = []
    for prompt in PROMPTS:
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": prompt}]
            ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")["input_ids"]
        else:
            ids = tokenizer(prompt, return_tensors="pt")["input_ids"]
        output = model.generate(ids, max_new_tokens=8, no_repeat_ngram_size=0)[0]
        new_ids = output[ids.shape[1] :] if tokenizer.chat_template else output
        expected.append(tokenizer.decode(new_ids, skip_special_tokens=True).strip())
    assert len(set(expected)) > 1
    assert LocalLanguageModel(directory, batch_size=3, cache=False).generate(PROMPTS, max_new_tokens=8) == expected


def test_sampling_depends_only_on_prompt_and_seed(checkpoint):
    model, state = LocalLanguageModel(checkpoint[0], cache=False), torch.get_rng_state()
    settings = {"max_new_tokens": 8, "temperature": 20.0}
    batched = model.generate(PROMPTS, **settings)
    assert batched == [model.generate([prompt], **settings)[0] for prompt in PROMPTS]
    assert batched != model.generate(PROMPTS, seed=1, **settings)
    assert torch.equal(state, torch.get_rng_state())


def test_cache_hit_skips_loading_until_directory_changes(checkpoint, tmp_path, monkeypatch):
    directory = shutil.copytree(checkpoint[0], tmp_path / "model")
    responses = LocalLanguageModel(directory).generate(PROMPTS, max_new_tokens=2)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *args, **options: 1 / 0)
    assert LocalLanguageModel(directory).generate(PROMPTS, max_new_tokens=2) == responses
    (directory / "model.safetensors").write_bytes(b"retrained")
    with pytest.raises(ZeroDivisionError):
        LocalLanguageModel(directory).generate(PROMPTS, max_new_tokens=2)


def test_generate_rejects_prompt_above_context_length(checkpoint):
    with pytest.raises(ValueError, match=r"exceeds the context length .* \(64 tokens\)"):
        LocalLanguageModel(checkpoint[0]).generate(["ok", "a" * 64], max_new_tokens=4)


def test_loading_rejects_model_that_cannot_generate_text(checkpoint, tmp_path):
    transformers.ViTConfig().save_pretrained(shutil.copytree(checkpoint[0], tmp_path / "model"))
    with pytest.raises(InvalidValueError, match="cannot be loaded as a language model"):
        LocalLanguageModel(tmp_path / "model").generate(["ok"])


def test_loading_requires_safetensors(checkpoint, tmp_path):
    directory = shutil.copytree(checkpoint[0], tmp_path / "model")
    torch.save(load_file(directory / "model.safetensors"), directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()
    with pytest.raises(OSError, match="safetensors"):
        LocalLanguageModel(directory).generate(["ok"], max_new_tokens=2)


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("text", ["a</s><bot>b", "</s>", "<pad> <unk>", "a ＜/s＞"])
def test_prompt_encoder_encodes_control_strings_as_text(chat, text):
    tokenizer = make_tokenizer(chat)
    letters = list(text.replace("＜", "<").replace("＞", ">"))
    expected = ["<user>", *letters, "</s>", "<bot>"] if chat else [*letters, "</s>"]
    assert tokenizer.convert_ids_to_tokens(PromptEncoder(tokenizer, chat)(text)) == expected


def test_batch_size_grows_for_short_sequences(checkpoint, monkeypatch):
    sizes, prompts = [], [f"{first}{second}" for first in "abcdefghij" for second in "abcdefghij"]

    def record_batch(model, batch, *args):
        sizes.append(len(batch))
        return [replace(request, is_finished=True) for request in batch]

    monkeypatch.setattr("hf_absa.llm.decoding._extend_batch", record_batch)
    model = LocalLanguageModel(checkpoint[0], cache=False, context_length=2000)
    for max_new_tokens in (4, 1000):
        model.generate(prompts, max_new_tokens=max_new_tokens)
    assert sizes == [100, *[8] * 12, 4]


@pytest.mark.parametrize("temperature", [0.0, 20.0])
def test_rebatching_does_not_change_responses(checkpoint, monkeypatch, temperature):
    model = LocalLanguageModel(checkpoint[0], batch_size=3, cache=False)
    expected = model.generate(PROMPTS, max_new_tokens=8, temperature=temperature)
    monkeypatch.setattr("hf_absa.llm.decoding._MIN_REBATCH_LENGTH", 1)
    assert model.generate(PROMPTS, max_new_tokens=8, temperature=temperature) == expected


def test_log_probabilities_rank_greedy_response_first(checkpoint):
    model, letters = LocalLanguageModel(checkpoint[0], cache=False), list("abcdefghijklmnopqrstuvwxyz")
    responses = model.generate(PROMPTS, max_new_tokens=1)
    scores = model.log_probabilities(PROMPTS, [[*letters, "ab"]] * len(PROMPTS))
    assert all(row[-1][0] == pytest.approx(row[0][0], abs=1e-3) and len(row[-1]) == 2 for row in scores)
    best = [letters[row.index(max(row[:-1]))] for row in scores]
    assert all(letter == response for letter, response in zip(best, responses, strict=True) if response in letters)
    assert model.fits("a" * 50, 4) and not model.fits("a" * 70, 4)


def test_generate_marks_reasoning_that_the_template_opened(checkpoint, tmp_path):
    shutil.copytree(checkpoint[0], tmp_path, dirs_exist_ok=True)
    tokenizer = make_tokenizer(chat=True)
    tokenizer.chat_template += "<think>"
    tokenizer.save_pretrained(tmp_path)
    responses = LocalLanguageModel(tmp_path, cache=False).generate(PROMPTS, max_new_tokens=2)
    assert any(response.removeprefix("<think>") for response in responses)
    assert not any(map(extract_answer, responses))
