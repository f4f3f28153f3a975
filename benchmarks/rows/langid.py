"""Language identification. Accuracy is on sentences of up to 80 characters, from no source of the model's."""

from benchmarks.row import Row

PEER = "$PEER $SCRIPTS/identify_languages.py"
PREPARE = """
{
  for name in en_ewt en_gum_open af_afribooms da_ddt tr_boun zh_gsdsimp; do
    gzip -dc $DATA/tagging/$name/test.conllu.gz | sed -n 's/^# text = //p' |
      jq -Rc --arg code ${name%%_*} '{text: ., label: $code}'
  done
  gzip -dc $DATA/parallel/multi30k_en_de/test2016.jsonl.gz | jq -c '{text: .target, label: "de"}'
  gzip -dc $DATA/parallel/hansards_en_fr/test.jsonl.gz | jq -c '{text: .target, label: "fr"}'
} | jq -c 'select(.text | length | . >= 15 and . <= 80)' > short.jsonl
for copy in $(seq 10); do gzip -dc $DATA/langid/common_voice/*.jsonl.gz; done > voice.jsonl
nlpcli info langid | jq -r '.languages[]' > languages.txt
"""
# The mean of the languages' accuracies.
SCORE = (
    "jq -s 'group_by(.label) | map(map(if .language == .label then 1 else 0 end) | add / length) "
    "| add / length * 1000 | round / 10'"
)


def create_row(job: str, path: str, peer_name: str, goal: float | None) -> Row:
    peer = f"{PEER} {peer_name.lower()} {{}} $(cat languages.txt)"
    return Row(
        job,
        f"nlpcli langid {path} > ours.jsonl",
        peer_name,
        f"{peer.format(path)} > peer.jsonl",
        goal=goal,
        prepare=PREPARE,
        measure="accuracy on other sources",
        our_quality=f"nlpcli langid short.jsonl | {SCORE}",
        peer_quality=f"{peer.format('short.jsonl')} | {SCORE}",
    )


ROWS = [
    create_row("Identify the language of 510,000 sentences", "voice.jsonl", "CLD2", 2.0),
    create_row("Identify the language of short treebank sentences", "short.jsonl", "py3langid", None),
]
