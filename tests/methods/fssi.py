from importlib.util import find_spec

HAS_SPACY = bool(find_spec("spacy") and find_spec("en_core_web_sm"))

# Without spaCy, the common suite tests only the semantic branch.
SETTINGS = {
    "use_syntactic": HAS_SPACY,
    "parser": "spacy",
    "gcn_size": 24,
    "pair_scorer": "biaffine",
    "residual": True,
    "dropout": 0.0,
}
STEPS = 150
LEARNING_RATE = 5e-3
