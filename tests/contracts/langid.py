from tests.contracts import Case

LABELLED = [
    {"text": "The owls hunt in the evening.", "label": "en"},
    {"text": "Die Eulen jagen am Abend.", "label": "de"},
    {"text": "Les hiboux chassent le soir.", "label": "fr"},
]

CASES = [
    Case("langid-train", "trainer", LABELLED),
    Case("langid --top 2", "filter", LABELLED, ("language", "language_probability", "languages")),
]
