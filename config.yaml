# The default job: the protocol of Hanna, Zamparelli and Mareček (2023) on generated sentences.
# docs/config.md describes every key.

models: # A hub name or a folder; or {name, source, revision}.
  - distilbert/distilbert-base-cased

studies:
  - name: subject_number
    kind: pairs
    template: subject_number # A built-in name or a file; or `table: FILE` instead.
    size: {train: 4000, dev: 1000, test: 1000} # Upper bounds, in pairs.
    target: VERB # The region that the model must predict.
    answers: english_verb_number # Or `pair`, `surprisal`, or {label: [words]}.
    probes: [linear]
    metrics: [accuracy, v_information, codelength]
    interventions: [interchange, reflection]
    # regions: [SUBJ, MASK]  # Default: all named regions.
    # layers: [0, 3, 6]      # Default: all.
    # models: [...]          # Default: the list above.

seed: 0
device: auto
precision: float32
corpora: null # A folder of corpora, used before any download.
