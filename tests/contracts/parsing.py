from tests.contracts import Case

TREES = [
    "(S (NP (NNS Owls)) (VP (VBP hunt) (NP (NNS mice))) (. .))",
    "(S (NP (DT The) (NN cat)) (VP (VBD slept)) (. .))",
    "(S (NP (DT A) (NN dog)) (VP (VBD saw) (NP (DT the) (NN cat))) (. .))",
]
TREEBANK = [{"tree": tree} for tree in TREES]
SENTENCES = [{"text": text} for text in ("cats chase mice", "the mice chase", "cats chase mice with zeal")]

LATENT = Case("parse-train --rounds 1 --grammars 2", "trainer", TREEBANK)
CASES = [
    LATENT,
    Case("parse-train --algorithm markov", "trainer", TREEBANK, uses_workers=False),
    Case("parse", "filter", SENTENCES, adds=("tree", "logprob", "oov"), model=LATENT),
    Case("parse --grammar {samples}/grammar.txt --best 2", "filter", SENTENCES, adds=("tree", "parses")),
    Case("eval trees", "summary", [{"gold_tree": tree, "tree": tree} for tree in TREES], adds=("f1", "n")),
]
