"""Write a year of invented reviews of four invented products, with enough rows to show trends.

Two changes are planted for the report to find: the watch's battery gets worse in July, and the app better in September.

    python examples/make_shop_reviews.py shop.csv
"""

import csv
import datetime
import random
import sys

NUM_REVIEWS = 3000
# Each topic's praise, and its complaints.
SENTENCES = {
    "battery": (
        ["The battery life is excellent, even on a long weekend away.", "Great battery, and I rarely need the cable."],
        [
            "The battery life is terrible, so I charge it twice a day.",
            "The battery is weak and it is flat before I get home.",
            "Both of ours have poor batteries that barely last until lunch.",
        ],
    ),
    "app": (
        ["The app is simple, and it found the device at once.", "Nice app, with all the settings on one page."],
        [
            "The app is buggy and logs me out every morning.",
            "The app is confusing, and the settings took me ages to find.",
            "Such a slow app that I have stopped opening it.",
        ],
    ),
    "sound": (
        ["The sound is rich enough to fill the kitchen.", "Excellent sound quality for something this small."],
        ["The sound is muddy once you turn it up past half.", "Tinny sound, especially on podcasts and calls."],
    ),
    "screen": (
        ["The screen is sharp, even in the midday sun.", "Lovely screen, and I can read it without my glasses."],
        ["The screen is dim as soon as you step outside.", "The touch screen is unresponsive in cold weather."],
    ),
    "connection": (
        ["The connection is stable all over the house."],
        ["The Bluetooth connection is flaky in the next room.", "An unreliable connection spoils every other call."],
    ),
    "strap": (
        ["The strap is comfortable enough to sleep in."],
        ["The strap is flimsy and split after three weeks.", "The straps are uncomfortable on a warm day."],
    ),
    "price": (
        ["The price is fair for what comes in the box.", "Great price, so I ordered a second one as a gift."],
        ["The price is too high for what you get."],
    ),
    "service": (
        ["Customer service was helpful and sent a spare the same day."],
        ["Customer service was rude when I asked for a refund.", "The service was slow: nine days for one reply."],
    ),
    "design": (
        ["The design is elegant and suits any room or outfit."],
        ["The design is clumsy next to the old model."],
    ),
    "whole": (["I love it and use it every single day."], ["It broke after two days.", "Very disappointed, sadly."]),
}
NO_OPINION = [
    "I bought this for my father.",
    "It arrived on Tuesday.",
    "I use it on the train to work.",
    "",
    "注文しました。",
]
SHARED_TOPICS = ["battery", "app", "price", "service", "design", "whole"]
PRODUCTS = {
    "Wren Earbuds": ["sound", "sound", "connection"],
    "Tern Watch": ["screen", "strap"],
    "Slate Reader": ["screen", "screen"],
    "Pebblebox Speaker": ["sound", "sound", "connection", "connection"],
}


def complaint_rate(topic: str, product: str, month: int) -> float:
    if topic == "battery":
        return 0.95 if product == "Tern Watch" and month >= 7 else 0.2
    if topic == "app":
        return 0.25 if month >= 9 else 0.65
    return 0.6 if topic in ("connection", "strap") else 0.18


def review(rng: random.Random, product: str, month: int) -> str:
    if rng.random() < 0.08:
        return rng.choices(NO_OPINION, [4, 4, 4, 2, 1])[0]
    topics = dict.fromkeys(rng.choices(["battery", *SHARED_TOPICS, *PRODUCTS[product]], k=rng.randint(1, 3)))
    return " ".join(rng.choice(SENTENCES[t][rng.random() < complaint_rate(t, product, month)]) for t in topics)


def main(path: str) -> None:
    rng = random.Random(0)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "date", "product", "review"])
        for number in range(NUM_REVIEWS):
            date = datetime.date(2025, 1, 1) + datetime.timedelta(number * 365 // NUM_REVIEWS)
            product = rng.choice(list(PRODUCTS))
            writer.writerow([f"{number + 1:04}", date, product, review(rng, product, date.month)])


if __name__ == "__main__":
    main(sys.argv[1])
