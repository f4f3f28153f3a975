PARSER_TREES = $(NLPCLI_DATA)/trees/masc/train.mrg.gz $(NLPCLI_DATA)/trees/gum_open_silver/train.mrg.gz

# Settings were chosen on MASC's development trees, under a limit of 5 MB for the file.
nlpcli/bundled/en-parser.nlp:
	$(NLPCLI) parse-train --rounds 4 --grammars 8 $(PARSER_TREES) -o $@
