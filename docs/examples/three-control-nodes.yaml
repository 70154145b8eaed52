# Three control nodes give three replicas.
nodes:
  - {name: ctl01, roles: [control]}
  - {name: ctl02, roles: [control]}
  - {name: ctl03, roles: [control]}
  # cmp01, cmp02 and so on need no --role when they join.
  - {match: "cmp*", roles: [compute]}
