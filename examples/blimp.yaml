# A paradigm of BLiMP (Warstadt et al. 2020), whose file goes in the working directory. Its twins
# share their target, so the score is the change in that target's surprisal.
models:
  - distilbert/distilgpt2

studies:
  - name: irregular_plurals
    kind: pairs
    blimp: irregular_plural_subject_verb_agreement_2.jsonl
    answers: surprisal
    size: {train: 300, dev: 0, test: 100}
    unequal: last_token
    metrics: [accuracy]
    interventions: [interchange]
