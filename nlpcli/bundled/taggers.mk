TAGGED_SENTENCES = $(NLPCLI_DATA)/tagging/en_ewt/train.conllu.gz

nlpcli/bundled/en-penn.nlp:
	$(NLPCLI) tag-train --tagset xpos $(TAGGED_SENTENCES) -o $@

nlpcli/bundled/en-upos.nlp:
	$(NLPCLI) tag-train --tagset upos $(TAGGED_SENTENCES) -o $@
