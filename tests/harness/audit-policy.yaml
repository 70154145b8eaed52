apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: [harness, system:apiserver]
  - level: Metadata
    resources: [{resources: [secrets]}]
  - level: Request
    verbs: [create, update, patch, delete]
  - level: Metadata
