# The six models of Hanna, Zamparelli and Mareček (2023) on the authors' sentences. First run:
#   .venv/bin/python examples/convert_hanna2023.py this_dataset.csv hanna2023.tsv
models:
  - distilbert/distilbert-base-cased
  - distilbert/distilroberta-base
  - google-bert/bert-base-cased
  - FacebookAI/roberta-base
  - google-bert/bert-large-cased
  - FacebookAI/roberta-large

studies:
  - name: hanna2023
    kind: pairs
    table: hanna2023.tsv
    size: {train: 4000, dev: 1000, test: 1000}
    target: VERB
    answers: english_verb_number
