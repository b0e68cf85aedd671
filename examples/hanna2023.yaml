# The six models of Hanna, Zamparelli and Mareček (2023), smallest first, on generated sentences.
# hanna2023_authors.yaml runs them on the authors' own.
models:
  - distilbert/distilbert-base-cased
  - distilbert/distilroberta-base
  - google-bert/bert-base-cased
  - FacebookAI/roberta-base
  - google-bert/bert-large-cased
  - FacebookAI/roberta-large

# Without these two, every cell scores all its pairs in float32, which takes hours on two cores.
stop: decided
precision: bfloat16 # Remove this if your processor lacks it.

studies:
  - name: subject_number
    kind: pairs
    template: subject_number
