"""scikit-learn on lists and numbers: `multilabel|ridge TRAIN TEST` writes predicted test records."""

import sys

import orjson
from sklearn_classify import create_pipeline, read_records


def main(name, train_path, test_path):
    vectorizer, classifier = create_pipeline("svc")
    train, test = read_records(train_path), read_records(test_path)
    features = vectorizer.fit_transform(record["text"] for record in train)
    test_features = vectorizer.transform(record["text"] for record in test)
    targets = [record["label"] for record in train]
    if name == "ridge":
        from sklearn.linear_model import Ridge

        predictions = Ridge().fit(features, targets).predict(test_features).tolist()
    else:
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.preprocessing import MultiLabelBinarizer

        binarizer = MultiLabelBinarizer()
        model = OneVsRestClassifier(classifier).fit(features, binarizer.fit_transform(targets))
        predictions = binarizer.inverse_transform(model.predict(test_features))
    for record, prediction in zip(test, predictions, strict=True):
        record["prediction"] = prediction
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main(*sys.argv[1:])
