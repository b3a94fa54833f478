"""A stub language model that computes its responses with a function and records its calls."""

from hf_absa.llm.base import LanguageModel


class Scripted(LanguageModel):
    """`respond` maps a prompt and a seed to a response. `context` is the context length in characters."""

    def __init__(self, respond, name="scripted", context=10**9):
        super().__init__(name, cache=False)
        self.respond, self.context, self.calls = respond, context, []

    @property
    def prompts(self):
        return [prompt for prompts, _ in self.calls for prompt in prompts]

    def fits(self, prompt, max_new_tokens):
        return len(prompt) <= self.context

    def _generate(self, prompts, decoding):
        self.calls.append((prompts, decoding))
        return [(prompt, self.respond(prompt, decoding.seed)) for prompt in prompts]
