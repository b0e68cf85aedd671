# Only the subject shows gender:
#   The shy boy hurt himself yesterday. / The shy girl hurt herself yesterday.
lexicons: [english]
slots:
  ART: the
  ADJ: {from: adjectives, suits: {noun: SUBJ.kind}}
  SUBJ: {from: gendered_nouns, where: {number: singular}}
  VERB: {from: reflexive_verbs}
  REFL: {from: reflexives, agree: {number: SUBJ, gender: SUBJ}}
  _end: {from: past_endings}
flip: SUBJ.gender
target: REFL
answers: pair
