# One machine that does everything. DNS runs once.
nodes:
  - {name: aio, roles: [control, compute, storage]}
