# As in the charts of CoreDNS and RKE2, the Deployment names its replicas only while both scalers are off,
# and a scaler is installed only while the other is off.
replicaCount: 1
autoscaler: {enabled: false}
hpa: {enabled: false, minReplicas: 1, maxReplicas: 2}
# Other charts name the replicas even beside an HPA.
alwaysNameReplicas: false

deployment: {annotations: {}}
image: {tag: "1"}
nodeSelector: {}
