"""The four chains' question templates, and prompt construction."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self


class Step(NamedTuple):
    """A question template, and the statement template that adds its answer to later prompts."""

    question: str
    statement: str


CHAINS = {
    "progressive": (
        Step("Which property of {aspect} might the sentence be about?", "It is about {answer}."),
        Step(
            "Going by common sense, what opinion is implied about that property of {aspect}, and why?",
            "The opinion about {aspect} is: {answer}.",
        ),
    ),
    "experiential": (
        Step(
            "You wrote this in a review of a {domain}. Why did you mention {aspect}: to praise it, to complain, "
            "to ask for improvement, or to state a fact?",
            "The writer's purpose is: {answer}.",
        ),
        Step(
            "Going by common sense, which way does that purpose lean emotionally, and why?",
            "The writer's feeling about {aspect} is: {answer}.",
        ),
    ),
    "keyword": (
        Step("Which words of the sentence carry a feeling about {aspect}?", "The key words are: {answer}."),
        Step(
            "Going by common sense, which way do those words lean emotionally, and why?",
            "The feeling of those words is: {answer}.",
        ),
    ),
    "analogical": (
        Step(
            "Write a new sentence about {aspect} with a similar structure and feeling.",
            'A similar sentence is "{answer}".',
        ),
        Step(
            "Going by common sense, which way does the similar sentence lean about {aspect}, and why?",
            "Its feeling about {aspect} is: {answer}.",
        ),
    ),
}
#: The chain name that is used if `config.chains` is empty. It has no steps.
DIRECT_PROMPT = "direct"
_CONTEXT = 'The sentence is "{text}".'
_POLARITY_QUESTION = "What is the sentiment towards {aspect} in the sentence: positive, negative or neutral?"
_IMPLICIT_ASPECT = "its subject"


class ChainState(NamedTuple):
    """One chain for one aspect, with the answers to its completed steps."""

    text: str
    aspect: str | None
    chain: str
    answers: tuple[str, ...] = ()

    def add_answer(self, answer: str) -> Self:
        return self._replace(answers=(*self.answers, answer))


class PromptBuilder:
    """Builds prompts of at most `max_tokens` tokens by truncating the answers in them."""

    def __init__(self, domain: str, count_tokens: Callable[[str], int], max_tokens: int) -> None:
        self.domain, self.count_tokens, self.max_tokens = domain, count_tokens, max_tokens

    def build_step_prompt(self, state: ChainState) -> str:
        return self._build_prompt(state, CHAINS[state.chain][len(state.answers)].question)

    def build_polarity_prompt(self, state: ChainState) -> str:
        return self._build_prompt(state, _POLARITY_QUESTION)

    def count_remaining_tokens(self, aspect: str | None, chains: Sequence[str]) -> int:
        """Return the tokens available for the text beside the longest question, assuming a bracketed aspect."""
        questions = [_POLARITY_QUESTION, *(step.question for chain in chains for step in CHAINS[chain])]
        state = ChainState("[]", aspect and f"[{aspect}]", DIRECT_PROMPT)
        return self.max_tokens - max(self.count_tokens(self._format_prompt(state, [], text)) for text in questions)

    def _build_prompt(self, state: ChainState, question: str) -> str:
        answers = [answer.rstrip(". ").split() for answer in state.answers]
        while True:
            prompt = self._format_prompt(state, answers, question)
            if not any(answers) or (excess_tokens := self.count_tokens(prompt) - self.max_tokens) <= 0:
                return prompt
            longest_answer = max(answers, key=len)
            del longest_answer[-max(1, min(excess_tokens, len(longest_answer)) // 2) :]

    def _format_prompt(self, state: ChainState, answers: list[list[str]], question: str) -> str:
        values = {"text": state.text, "aspect": state.aspect or _IMPLICIT_ASPECT, "domain": self.domain}
        steps = zip(CHAINS.get(state.chain, ()), answers, strict=False)
        statements = [step.statement.format(answer=" ".join(words), **values) for step, words in steps if words]
        return " ".join([_CONTEXT.format(**values), *statements, question.format(**values)])
