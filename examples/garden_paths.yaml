# A 2 x 2 design in a spreadsheet: does a comma, or a verb that takes no object, prevent the garden path?
models:
  - distilbert/distilgpt2

studies:
  - name: garden_paths
    kind: behaviour
    suites: examples/garden_paths.csv
    predictions:
      # Without the comma, the main verb is a surprise,
      - (MAIN;%transitive%) > (MAIN;%transitive_comma%)
      # and more so after a verb that could take the noun as its object.
      - (MAIN;%transitive%) - (MAIN;%transitive_comma%) > (MAIN;%intransitive%) - (MAIN;%intransitive_comma%)
