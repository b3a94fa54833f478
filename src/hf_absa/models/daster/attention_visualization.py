"""Word-level attention weights, and their rendering as an HTML heat map."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from jinja2 import Template
from torch import Tensor

from hf_absa.text.sentences import replace_surrogates

_PAGE = """<!doctype html><meta charset="utf-8"><title>Attention</title><style>
table.attention{border-collapse:collapse;font:13px sans-serif;margin:1em}
.attention td{min-width:22px;height:22px;border:1px solid #eee}
.attention th{font-weight:normal;padding:3px;text-align:right}
.attention th[scope=col]{writing-mode:vertical-rl}</style>
{%- for words, weights in sentences %}<table class="attention"><tr><th></th>
{%- for word in words %}<th scope="col">{{ word }}</th>{% endfor %}</tr>
{%- for row in weights %}{% set peak = row | max or 1 %}<tr><th scope="row">{{ words[loop.index0] }}</th>
{%- for weight in row -%}
<td title="{{ '%.3f' % weight }}" style="background:rgba(8,81,156,{{ '%.2f' % (weight / peak) }})"></td>
{%- endfor %}</tr>{% endfor %}</table>{% endfor %}"""


class WordAttention(NamedTuple):
    """The attention in one sentence. `weights[i][j]` is from word `i` to word `j`, and each row sums to 1."""

    words: tuple[str, ...]
    weights: list[list[float]]

    @classmethod
    def from_tokens(cls, words: tuple[str, ...], boundaries: Sequence[int], attention: Tensor) -> "WordAttention":
        """Pool `[num_heads, num_tokens, num_tokens]`, excluding the special tokens, which receive most attention."""
        membership = torch.zeros(len(words), attention.shape[-1])
        for word_index, (start, end) in enumerate(pairwise(boundaries)):
            membership[word_index, start:end] = 1
        weights = membership @ attention.float().mean(0).cpu() @ membership.T
        return cls(words, torch.nn.functional.normalize(weights, p=1, dim=1).tolist())


class HeatMap(NamedTuple):
    """The attention in each sentence of a text. A notebook displays it as HTML."""

    sentences: list[WordAttention]

    def to_html(self) -> str:
        """Return a self-contained HTML page. A cell's opacity is its weight divided by the maximum of its row."""
        return replace_surrogates(Template(_PAGE, autoescape=True).render(sentences=self.sentences))

    def _repr_html_(self) -> str:
        return self.to_html()
