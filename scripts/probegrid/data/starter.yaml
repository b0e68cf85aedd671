# `probegrid check` validates this file and the data. `probegrid run` writes results/report.html.

models: # Any masked or causal model: a Hugging Face name or a folder.
  - distilbert/distilbert-base-cased

studies:
  - name: my_agreement
    kind: pairs
    # One row a sentence and one column a region; the two rows of a `pair` are twins.
    # A `_column` is not analysed, and a `#column` is an annotation that gives subsets.
    # These 20 pairs can show a large effect. To show that a cell is unused takes about 200.
    table: sentences.csv
    target: VERB # The region that the model must predict.
    answers: pair # Its own word against its twin's. Or `surprisal`, or {label: [words]}.
    probes: [linear]
    metrics: [accuracy, v_information, codelength]
    interventions: [interchange, reflection]
    folds: 5 # Tests every pair. With over a thousand pairs you can do without it.
    # regions: [SUBJ, MASK]  # Default: all.
    # layers: [0, 3, 6]      # Default: all. Layer 0 is the embeddings.

  # The protocol of Hanna, Zamparelli and Mareček (2023), on 6,000 generated pairs:
  # - name: subject_number
  #   kind: pairs
  #   template: subject_number

seed: 0
device: auto
