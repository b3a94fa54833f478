"""The SetFit ABSA baseline: MiniLM-L6 for both of its models, and spaCy's small model."""

import re
from itertools import product

from hf_absa.schema import get_term_span
from hf_absa.text.sentences import split_sentences


def train_model(examples, output_directory, step_count):
    """Train on single sentences. `step_count` replaces SetFit's default, an epoch over all pairs of spans."""
    from datasets import Dataset
    from setfit import AbsaModel, AbsaTrainer, TrainingArguments

    rows = {}
    for example in examples:
        for sentence, item in product(split_sentences(example["text"]), example["tuples"]):
            if (span := get_term_span(item, "aspect")) and sentence.contains(span):
                text = example["text"][slice(*sentence)]
                prefix = example["text"][sentence.start : span.end - 1]
                ordinal = len(re.findall(f"(?={re.escape(item['aspect'])})", prefix))
                rows[text, span] = {"text": text, "span": item["aspect"], "label": item["polarity"], "ordinal": ordinal}
    model = AbsaModel.from_pretrained(*["sentence-transformers/all-MiniLM-L6-v2"] * 2, spacy_model="en_core_web_sm")
    arguments = TrainingArguments(
        output_dir=str(output_directory), max_steps=step_count, report_to="none", save_strategy="no"
    )
    AbsaTrainer(model, args=arguments, train_dataset=Dataset.from_list(list(rows.values()))).train()
    return model


def predict_aspects(model, texts):
    """Return each text's aspects with their polarities."""
    sentences = [[text[slice(*span)] for span in split_sentences(text)] for text in texts]
    predictions = iter(model.predict([sentence for row in sentences for sentence in row]))
    return [
        [{"aspect": item["span"], "polarity": item["polarity"]} for _ in row for item in next(predictions)]
        for row in sentences
    ]
