# A floor from the control nodes alone: one replica until there are three, and then three,
# as the minimum of an autoscaler that adds more under load. Sunbeam needs no manifest, and
# this one lists no nodes: "dnsfloor deploy --nodes-from" takes them from Sunbeam.
dns:
  via: hpa
policy:
  control: {ladder: [[1, 1], [3, 3]]}
  nodes: off
  cores: off
  prevent-single-point-failure: false
