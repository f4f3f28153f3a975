"""trec_eval, through pytrec_eval: `QRELS RUN` gives one record, with the keys of `nlpcli eval ranking`."""

import json
import sys
from statistics import fmean

import pytrec_eval

KEYS = {"map": "map", "recip_rank": "mrr", "Rprec": "r_precision", "ndcg": "ndcg"}
for cutoff in (5, 10, 100):
    KEYS[f"ndcg_cut_{cutoff}"] = f"ndcg_{cutoff}"
    KEYS[f"P_{cutoff}"] = f"precision_{cutoff}"
    KEYS[f"recall_{cutoff}"] = f"recall_{cutoff}"

with open(sys.argv[1]) as qrels, open(sys.argv[2]) as run:
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), KEYS)
    queries = evaluator.evaluate(pytrec_eval.parse_run(run)).values()
print(json.dumps({key: fmean(query[name] for query in queries) for name, key in KEYS.items()}))
