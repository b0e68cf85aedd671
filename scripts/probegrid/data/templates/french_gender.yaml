# A predicative adjective agrees with its subject in gender:
#   Mon frère semble très heureux ce matin. / Ma sœur semble très heureuse ce matin.
lexicons: [french]
slots:
  DET:
    from: determiners
    agree: {gender: SUBJ, number: SUBJ}
    suits: {noun: SUBJ.kind}
  SUBJ: {from: gendered_nouns}
  COP: {from: copulas}
  ADV: {from: degree_adverbs}
  ADJ: {from: adjectives, agree: {gender: SUBJ}}
  _end: {from: present_endings}
flip: SUBJ.gender
target: ADJ
answers: pair
annotations:
  noun: SUBJ.marking
