LANGID_SENTENCES = $(addprefix $(NLPCLI_DATA)/langid/common_voice/,train.jsonl.gz test.jsonl.gz)
# A short text that fits several languages is more likely in the one that is written more.
LANGID_PRIORS = en=8,ar=5,de=5,es=5,fr=5,hi=5,it=5,ja=5,pt=5,ru=5,tr=5,zh=5,bg=2,cs=2,da=2,fa=2,id=2,nl=2,pl=2,sr-Latn=2,sv=2,uk=2,vi=2

nlpcli/bundled/langid.nlp:
	$(BIN)/python -m tools.langid_corpus $(LANGID_SENTENCES) > build/langid.jsonl
	$(NLPCLI) langid-train --priors $(LANGID_PRIORS) build/langid.jsonl -o $@
