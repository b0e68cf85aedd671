# The protocol of the code that Hanna, Zamparelli and Mareček (2023) first published: their pairs in
# their order, "nowadays" twice, and probes trained by Adam. First run:
#   .venv/bin/python examples/convert_hanna2023.py this_dataset.csv hanna2023_protocol.tsv --protocol distilbert/distilbert-base-cased
# The table depends on the tokenizer, which the three models with published grids share.
# Their code averages ten random starts of each probe; a run here is one, chosen by `seed`.
models:
  - distilbert/distilbert-base-cased
  - google-bert/bert-base-cased
  - {source: google-bert/bert-large-cased, tolerance: 0.03}

# These two fit the run onto two cores. Remove bfloat16 if your processor lacks it.
tolerance: 0.02
precision: bfloat16

studies:
  - name: hanna2023_protocol
    kind: pairs
    table: hanna2023_protocol.tsv
    size: {train: 4000, dev: 0, test: 1000}
    both_directions: false
    regions: [ART1, ADJ, SUBJ, ADV, MASK, ART2, OBJ]
    target: VERB
    answers: english_verb_number
    metrics: [accuracy, v_information]
    linear: {solver: adam, shuffle: false}
