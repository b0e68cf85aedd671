# On the sentences of Hanna, Zamparelli and Mareček (2023), reflection fails at the subject from
# layer 1 on. Does some other single direction work there? First run:
#   .venv/bin/python examples/convert_hanna2023.py this_dataset.csv hanna2023.tsv
models:
  - distilbert/distilbert-base-cased

studies:
  - name: directions
    kind: pairs
    table: hanna2023.tsv
    size: {train: 4000, dev: 0, test: 300}
    target: VERB
    answers: english_verb_number
    regions: [SUBJ]
    layers: [1, 2, 3]
    metrics: [accuracy]
    interventions: [interchange, reflection, swap_probe, swap_mean, swap_das, swap_random, leace]
