"""The processor of the methods that classify given aspects: `asc` and `dimasr`."""

from abc import abstractmethod
from collections.abc import Sequence

from transformers import PreTrainedModel

from hf_absa.base.processing import BaseProcessor
from hf_absa.inference.processing import AspectPrediction, QueryProcessor
from hf_absa.schema import Example, SentimentTuple
from hf_absa.text.aspect_queries import AspectRequest, Query, locate_aspects


class AspectProcessor(BaseProcessor, QueryProcessor):
    """A subclass implements `judge`, and builds its training features from `build_labelled_queries`."""

    def build_labelled_queries(self, examples: Sequence[Example]) -> list[tuple[Query, SentimentTuple]]:
        pairs = []
        for example in examples:
            text, tuples = example["text"], example["tuples"]
            queries = self.build_queries(AspectRequest(text, locate_aspects(text, tuples, advance_on_repeat=False)))
            pairs += [(query, item) for group, item in zip(queries, tuples, strict=True) for query in group]
        return pairs

    @abstractmethod
    def judge(
        self, model: PreTrainedModel, queries: Sequence[Query], batch_size: int | None = None
    ) -> list[AspectPrediction]:
        """Return one prediction per query. `queries` are distinct. A method may add keyword parameters."""
