# Sunbeam's own rule: one replica until there are three control nodes, and then three,
# as the minimum of an autoscaler that adds more under load.
dns:
  via: hpa
policy:
  control: {ladder: [[1, 1], [3, 3]]}
  nodes: off
  cores: off
  prevent-single-point-failure: false
