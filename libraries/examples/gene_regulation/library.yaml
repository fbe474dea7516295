description: >-
  Which gene regulates which? The data are synthetic, from a ring in which lacI represses tetR, tetR represses cI, and
  cI represses lacI.

include: [gene_regulation]

processes:                      # null leaves a bundled process out
  leak: null
  activates_itself: null
  represses_itself: null

constraints:
  known:
    type: necessary
    processes: represses(cI, lacI)
  one_regulator:
    type: exactly-one
    processes: activates(_, G), represses(_, G)

entities:                       # each is compared with the column of its name
  lacI: gene
  tetR: gene
  cI: gene
