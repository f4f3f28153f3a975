"""Adds `language` to JSONL records: `cld2 FILE`, or `py3langid FILE LANGUAGE...`."""

import sys

import orjson

peer, path, *languages = sys.argv[1:]
CODES = {"no": "nb", "iw": "he", "zh-Hant": "zh"}
if peer == "cld2":
    import pycld2

    def identify_language(text):
        try:
            return pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0][1]
        except pycld2.error:  # It rejects control characters.
            return "und"
else:
    import py3langid

    py3langid.set_languages(["no" if language == "nb" else language for language in languages])

    def identify_language(text):
        return py3langid.classify(text)[0]


with open(path, "rb") as lines:
    for line in lines:
        record = orjson.loads(line)
        language = identify_language(record["text"])
        record["language"] = CODES.get(language, language)
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
