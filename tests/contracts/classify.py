from tests.contracts import Case

REVIEWS = [
    {"text": "A lovely room and a friendly welcome.", "label": "pos"},
    {"text": "A dirty room and a rude welcome.", "label": "neg"},
    {"text": "Lovely food, friendly staff.", "label": "pos"},
    {"text": "Cold food, rude staff.", "label": "neg"},
]
PREDICTIONS = [
    {"label": "pos", "prediction": "pos", "probabilities": {"neg": 0.1, "pos": 0.9}},
    {"label": "neg", "prediction": "pos", "probabilities": {"neg": 0.3, "pos": 0.7}},
    {"label": "neg", "prediction": "neg", "probabilities": {"neg": 0.8, "pos": 0.2}},
]
FIELDS = ("prediction", "probabilities", "known")

NB_TRAIN = Case("nb-train", "trainer", REVIEWS)
LINEAR_TRAIN = Case("linear-train", "trainer", REVIEWS)

CASES = [
    NB_TRAIN,
    LINEAR_TRAIN,
    Case("nb-classify", "filter", REVIEWS, FIELDS, NB_TRAIN),
    Case("classify", "filter", REVIEWS, FIELDS, LINEAR_TRAIN),
    Case("eval labels", "summary", PREDICTIONS, ("n", "accuracy", "f1", "log_loss", "confusion")),
]
