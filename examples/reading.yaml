# Does surprisal predict reading times, and does a larger model's predict them better?
# provo.tsv is your own copy of the Provo Corpus, with a row for each word; see docs/reading.md.
models:
  - EleutherAI/pythia-70m
  - EleutherAI/pythia-410m
  - EleutherAI/pythia-1.4b

studies:
  - &provo
    name: by_size
    kind: reading
    table: provo.tsv
    columns: {text: text_id, position: word_id, word: word, time: time, frequency: freq}
  - <<: *provo
    name: by_layer
    models: [openai-community/gpt2]
    layers: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
