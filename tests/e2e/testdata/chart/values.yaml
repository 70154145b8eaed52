hpa: false
tag: "1"
nodeSelector: {}
