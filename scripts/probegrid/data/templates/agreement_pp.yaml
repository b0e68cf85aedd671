# Agreement across a prepositional phrase. The attractor keeps its number in the twin:
#   The boy near the cars often feeds the cat nowadays. / The boys near the cars often feed ...
lexicons: [english]
slots:
  ART1: the
  SUBJ: {from: nouns, where: {kind: person}}
  PREP: {from: prepositions, suits: {object: ATTR.kind}}
  ART2: the
  ATTR: {from: nouns}
  ADV: {from: adverbs, suits: {verb: VERB.aspect}}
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
