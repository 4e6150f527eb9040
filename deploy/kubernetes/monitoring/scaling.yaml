# The lag is in seconds, since a record may hold one read or thousands. Each change of size costs a rebalance.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: cladecast-serve}
spec:
  scaleTargetRef: {name: cladecast-serve}
  minReplicaCount: 1
  maxReplicaCount: 4 # The partitions of the hits topic; more instances would stand idle.
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {stabilizationWindowSeconds: 60}
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(cladecast_lag_seconds{job="cladecast-serve"})
        threshold: "30"
