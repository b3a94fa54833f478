"""Analysed reviews with topics, as DataFrames."""

import random

import pandas as pd

from hf_absa.schema import GENERAL_TOPIC, Span, make_tuple

OPTIONS = {"by": "shop", "date_column": "date", "rating_column": "stars"}


def make_review(*complaints, **columns):
    """Return a row with one sentence and one tuple for each (sentence, elements). Its first word is the opinion."""
    text, spans = "", []
    for sentence, _ in complaints:
        spans.append(Span(len(text), len(text) + len(sentence.split()[0])))
        text += f"{sentence} "
    tuples = [
        make_tuple(text, None, span, **{"polarity": "negative", "score": 0.9, "kind": "event"} | elements)
        for span, (_, elements) in zip(spans, complaints, strict=True)
    ]
    return {"review": text or "Hello", "tuples": tuples, **columns}


def simulate_reviews(topic_count=3, row_count=600, name_format="Topic {}", sentence="Fails every single day"):
    """Return eight weeks of reviews. The first topic costs two stars, and its rate rises in the fifth week."""
    rng, rows = random.Random(0), []
    for index in range(row_count):
        date = pd.Timestamp("2025-03-03") + pd.Timedelta(days=index % 56)
        rates = [0.6 if index % 56 >= 28 else 0.2] + [0.15] * (topic_count - 1)
        topics = [name_format.format(number) for number, rate in enumerate(rates) if rng.random() < rate]
        stars = rng.choice([3, 4, 5]) - 2 * (name_format.format(0) in topics)
        elements = [{"topic": topic} for topic in topics] + rng.choice(
            [[], [{"topic": GENERAL_TOPIC}], [{"topic": None}], [{"topic": name_format.format(1), "kind": "request"}]]
        )
        complaints = [(f"{sentence} {rng.random()}.", item) for item in elements]
        rows.append(make_review(*complaints, date=date, stars=stars, shop=rng.choice("AB")))
    return pd.DataFrame(rows)
