# All 67 paradigms of BLiMP (Warstadt et al. 2020). Remove `size` to score all 1,000 pairs of each.
models:
  - distilbert/distilgpt2

studies:
  - name: blimp
    kind: behaviour
    corpus: blimp
    size: {test: 100}
