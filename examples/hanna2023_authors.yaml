# The six models of Hanna, Zamparelli and Mareček (2023) on the authors' sentences. First run:
#   .venv/bin/python examples/convert_hanna2023.py this_dataset.csv hanna2023.tsv
# The tolerances fit the run into about two hours on two cores. Remove them to score every test pair.
models:
  - distilbert/distilbert-base-cased
  - distilbert/distilroberta-base
  - {source: google-bert/bert-base-cased, tolerance: 0.02}
  - {source: FacebookAI/roberta-base, tolerance: 0.02}
  - {source: google-bert/bert-large-cased, tolerance: 0.05}
  - {source: FacebookAI/roberta-large, tolerance: 0.1}

studies:
  - name: hanna2023
    kind: pairs
    table: hanna2023.tsv
    size: {train: 4000, dev: 0, test: 1000}  # No linear probe reads dev.
    target: VERB
    answers: english_verb_number
