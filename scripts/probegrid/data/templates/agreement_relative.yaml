# Agreement across a relative clause, whose past-tense verb gives no cue:
#   The boy who met the pilots feeds the cat nowadays. / The boys who met the pilots feed ...
lexicons: [english]
slots:
  ART1: the
  SUBJ: {from: nouns, where: {kind: person}}
  REL: who
  RELVERB: {from: past_verbs, suits: {object: ATTR.kind}}
  ART2: the
  ATTR: {from: nouns}
  VERB: {from: verbs, agree: {number: SUBJ}, suits: {subject: SUBJ.kind, object: OBJ.kind}}
  ART3: the
  OBJ: {from: nouns}
  _end: nowadays.
distinct: [SUBJ, ATTR, OBJ]
flip: SUBJ.number
target: VERB
answers: english_verb_number
annotations:
  attractor: [SUBJ.number, ATTR.number]
