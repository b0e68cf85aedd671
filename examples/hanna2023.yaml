# The six models of Hanna, Zamparelli and Mareček (2023), smallest first, on generated sentences.
# hanna2023_authors.yaml runs them on the authors' own.
models:
  - distilbert/distilbert-base-cased
  - distilbert/distilroberta-base
  - google-bert/bert-base-cased
  - FacebookAI/roberta-base
  - google-bert/bert-large-cased
  - FacebookAI/roberta-large

studies:
  - name: subject_number
    kind: pairs
    template: subject_number
