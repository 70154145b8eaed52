nodes:
  - {name: ctl01, roles: [control]}
  - {name: ctl02, roles: [control]}
  - {name: ctl03, roles: [control]}
  - {match: "cmp*", roles: [compute]}
policy:
  nodes: {per-replica: 4}
