# One replica on a single node and two from the second. Beyond that, cores decide.
policy:
  control: off
  nodes: {ladder: [[1, 1], [2, 2]]}
  cores: {per-replica: 256}
