"""scikit-learn's classifiers: `NAME TRAIN TEST` trains, and writes the test records with predictions."""

import sys

import orjson
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer


def read_records(path):
    with open(path, "rb") as lines:
        return [orjson.loads(line) for line in lines]


def create_pipeline(name):
    if name == "nb":
        from sklearn.naive_bayes import MultinomialNB

        return CountVectorizer(), MultinomialNB()
    from sklearn.svm import LinearSVC

    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(random_state=0)


def main(name, train_path, test_path):
    vectorizer, classifier = create_pipeline(name)
    train = read_records(train_path)
    features = vectorizer.fit_transform(record["text"] for record in train)
    classifier.fit(features, [record["label"] for record in train])
    del train, features
    test = read_records(test_path)
    predictions = classifier.predict(vectorizer.transform(record["text"] for record in test))
    for record, prediction in zip(test, predictions.tolist(), strict=True):
        record["prediction"] = prediction
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main(*sys.argv[1:])
