"""Greedy search, one record at a time: transformers_loop.py generate|translate MODEL MAX_TOKENS < JSONL"""

import sys

import orjson
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

job, name, max_tokens = sys.argv[1:]
loader, prefix, input_field, output_field = {
    "generate": (AutoModelForCausalLM, "", "text", "text"),
    "translate": (AutoModelForSeq2SeqLM, "translate English to German: ", "source", "translation"),
}[job]
tokenizer, model = AutoTokenizer.from_pretrained(name), loader.from_pretrained(name)
for line in sys.stdin.buffer:
    record = orjson.loads(line)
    inputs = tokenizer(prefix + record[input_field], return_tensors="pt")
    [ids] = model.generate(**inputs, do_sample=False, num_beams=1, max_new_tokens=int(max_tokens))
    record[output_field] = tokenizer.decode(ids, skip_special_tokens=True)
    sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
