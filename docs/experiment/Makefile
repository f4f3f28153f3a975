# Splits labelled documents, trains three classifiers and compares them on the held-out part.
#
#     make -f docs/experiment/Makefile DATA=sample_data/reviews-train.jsonl
#
# Everything goes to the folder RESULTS. Use a new one for other data.

DATA = sample_data/reviews-train.jsonl
RESULTS = results
MODELS = nb svm nbsvm

train_nb = nlpcli nb-train
train_svm = nlpcli linear-train --algorithm svm
train_nbsvm = nlpcli linear-train --algorithm nbsvm

.PHONY: compare
.SECONDARY:
.DELETE_ON_ERROR:

compare: $(RESULTS)/comparison.jsonl
	@nlpcli convert $< --to table

# One command makes both parts, so a stamp stands for them.
$(RESULTS)/split.done: $(DATA)
	nlpcli split $< --test 0.25 --output-dir $(RESULTS)
	touch $@

$(RESULTS)/%.nlp: $(RESULTS)/split.done
	$(train_$*) $(RESULTS)/train.jsonl -o $@

# If classify fails, so does eval: the failure travels down the pipe.
$(RESULTS)/%.scores.jsonl: $(RESULTS)/%.nlp
	nlpcli classify -m $< $(RESULTS)/test.jsonl | nlpcli eval labels -o $@

# A line for each model: its name, and its scores as far as the nested ones.
$(RESULTS)/comparison.jsonl: $(MODELS:%=$(RESULTS)/%.scores.jsonl)
	for model in $(MODELS); do \
	    sed "s/^{/{\"model\":\"$$model\",/; s/,\"averages\":.*/}/" $(RESULTS)/$$model.scores.jsonl; \
	done > $@
