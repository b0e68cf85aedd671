# The six models of Hanna, Zamparelli and Mareček (2023) on the authors' sentences. First run:
#   .venv/bin/python examples/convert_hanna2023.py this_dataset.csv hanna2023.tsv
models:
  - distilbert/distilbert-base-cased
  - distilbert/distilroberta-base
  - google-bert/bert-base-cased
  - FacebookAI/roberta-base

# These two, and the large models' `layers`, fit the run onto two cores.
stop: decided
precision: bfloat16 # Remove this if your processor lacks it.

studies:
  - &study
    name: hanna2023
    kind: pairs
    table: hanna2023.tsv
    size: {train: 4000, dev: 0, test: 1000} # No linear probe reads dev.
    target: VERB
    answers: english_verb_number

  - <<: *study
    name: hanna2023_large
    models: [google-bert/bert-large-cased, FacebookAI/roberta-large]
    layers: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24]
