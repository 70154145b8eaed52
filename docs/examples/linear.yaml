# A replica for every 256 cores or 10 nodes, whichever gives more, and at least 2.
policy:
  control: off
  nodes: {per-replica: 10}
  cores: {per-replica: 256}
  min: 2
