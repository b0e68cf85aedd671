# All 67 paradigms of BLiMP (Warstadt et al. 2020). Add `size: {test: 100}` for a quick sample of each.
models:
  - distilbert/distilgpt2

studies:
  - name: blimp
    kind: behaviour
    corpus: blimp
